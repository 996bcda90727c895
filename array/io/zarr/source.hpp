#pragma once

#include "array/base/source.hpp"
#include "array/io/zarr/chunk_files.hpp"

namespace weft::detail::arrays {

/// Reads boxes of one Zarr array of numbers.
class ZarrSource : public Source {
 public:
  ZarrSource(Store store, ZarrArray array)
      : array_{std::move(array)}, files_{std::move(store), array_}, reader_{array_.chunk, array_.decoding} {}

  void read(const Box& box, char* out) override;

 private:
  void read_chunk(const ChunkFiles::Extent& extent, const Box& box, char* out);
  void fill(std::size_t count, char* out) const;

  ZarrArray array_;
  ChunkFiles files_;
  BoxReader reader_;
  ScratchBuffer chunk_memory_;
};

/// Identifies an array as it is now, and says how to decode it.
[[nodiscard]] std::string locator_for(const Store& store, bool decode_cf, const ZarrArray& array);

/// Reads the metadata again. Throws Error if the array is gone, or is no longer the one that the locator identifies.
[[nodiscard]] std::pair<Store, ZarrArray> open_again(const std::string& locator);

}  // namespace weft::detail::arrays
