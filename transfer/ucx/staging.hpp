#pragma once

#include <utility>
#include <vector>

#include "common/memory/mapping.hpp"
#include "transfer/ucx/chunk_window.hpp"

namespace weft::detail::transfer {

/// Whether the segment must be copied through staging buffers. Only weft's own writable mappings are handed to UCX, for
/// two reasons. UCX registers even a send buffer for writing, which the kernel refuses for read-only memory. And UCX
/// merges registrations that overlap once they are aligned, so the chunks of other memory could grow into one region as
/// large as the value, which no limit on its cache would evict.
[[nodiscard]] inline bool needs_staging(const Bytes& segment) {
  const Pages* pages = Pages::of(segment);
  return pages == nullptr || pages->state == Pages::State::imported;
}

/// Buffers of one chunk each. A few are kept for reuse, which saves faulting them in and registering them again.
class StagingPool {
 public:
  /// Throws std::bad_alloc.
  [[nodiscard]] Mapping take() {
    if (spare_.empty()) return Mapping{chunk_size};
    Mapping buffer = std::move(spare_.back());
    spare_.pop_back();
    return buffer;
  }

  void give_back(Mapping buffer) {
    if (spare_.size() < ChunkWindow::max_chunks_per_transfer) spare_.push_back(std::move(buffer));
  }

 private:
  std::vector<Mapping> spare_;
};

}  // namespace weft::detail::transfer
