#pragma once

#include "array/io/zarr/store.hpp"
#include "array/io/zarr/zarr_array.hpp"

namespace weft::detail::arrays {

/// Finds the bytes of an array's chunks. It keeps the file that it used last open, with its shard index.
class ChunkFiles {
 public:
  /// The bytes of one chunk within a file.
  struct Extent {
    const Readable* file;
    std::uint64_t start, size;
  };

  /// `array` must outlive this.
  ChunkFiles(Store store, ZarrArray& array) : store_{std::move(store)}, array_{array} {}

  /// Calls `read` with the chunk that holds `box`, or with nothing if that was never written, and with the box's place
  /// in the chunk. Errors get the file's name.
  void with_chunk(const Box& box, const std::function<void(const std::optional<Extent>&, const Box&)>& read);

 private:
  void open(const std::string& key);
  [[nodiscard]] std::optional<Extent> extent_of(std::int64_t chunk_in_shard) const;

  Store store_;
  ZarrArray& array_;
  std::string key_;  ///< The key of the file that `file_` and `index_` belong to.
  std::unique_ptr<Readable> file_;
  char* index_ = nullptr;
  ScratchBuffer index_memory_;
};

}  // namespace weft::detail::arrays
