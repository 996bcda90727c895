#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "spill/folder.hpp"

namespace weft::detail::spill {

/// A write-once file of spilled parts, each of which is the head or a block of a value. The file holds a header and
/// then the parts. Their offsets and checksums stay in memory, so any change to the file is detected. Thread-safe.
class SpillFile {
 public:
  static constexpr std::uint32_t version = 1;

  /// Writes the file. On failure it removes the file and throws std::system_error.
  SpillFile(std::shared_ptr<const SpillFolder> folder, std::uint64_t number, std::span<Bytes* const> parts);

  /// Caches recently read windows of files, so that neighbouring small parts are read with one system call.
  class ReadCache {
   public:
    [[nodiscard]] Bytes window_at(const SpillFile& file, std::uint64_t start);

   private:
    struct Window {
      std::uint64_t file;
      std::uint64_t start;
      Bytes bytes;
    };
    std::mutex mutex_;
    std::vector<Window> recent_;  // The most recently used window is last.
  };

  /// Reads a part. Throws Error unless the bytes are those that were written.
  [[nodiscard]] Bytes read(std::size_t part, ReadCache& cache) const;

  /// Marks a part as no longer needed, without I/O. Returns true if the caller should now arrange a call of `reclaim`.
  [[nodiscard]] bool discard(std::size_t part);
  /// Removes the file if every part is discarded, or else punches holes where long ranges are.
  void reclaim();

 private:
  struct Part {
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t checksum;
  };
  enum class PartState : std::uint8_t { kept, discarded, reclaimed };

  [[nodiscard]] Bytes read_range(std::uint64_t start, std::uint64_t size) const;
  [[noreturn]] void reject(const std::string& why) const;

  std::shared_ptr<const SpillFolder> folder_;
  std::uint64_t number_;
  std::string name_;
  std::vector<Part> parts_;
  std::uint64_t size_ = 0;

  std::mutex mutex_;
  std::vector<PartState> states_;
  std::uint64_t kept_bytes_ = 0;
  std::uint64_t reclaimable_bytes_ = 0;
  bool reclaim_due_ = false;
};

}  // namespace weft::detail::spill
