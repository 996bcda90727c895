#pragma once

#include <cstddef>

#include "common/memory/mapping.hpp"

namespace weft::detail::transfer {

/// A transfer is sent in chunks of this size, and an RDMA adapter pins each one while it is in flight.
inline constexpr std::size_t chunk_size = huge_page;

/// Decides when a transfer may post another chunk, so that all transfers together pin a bounded amount of memory.
///
/// A sender may always have one chunk in flight. Otherwise workers that send to each other could each fill their window
/// with chunks whose other end has no room to be posted. The data port limits the number of senders, and receivers take
/// turns. All further chunks come from one allowance, so a silent peer can slow the others but not stop them.
class ChunkWindow {
 public:
  static constexpr std::size_t max_receivers = 16;
  static constexpr std::size_t max_further_chunks = 16;
  static constexpr std::size_t max_chunks_per_transfer = 8;

  /// One transfer's part of the window.
  struct Share {
    bool sends;
    std::size_t chunks = 0;
  };

  /// Counts one more chunk in flight, or returns false if there is no room for it.
  [[nodiscard]] bool try_add(Share& share) {
    if (share.chunks > 0) {
      if (share.chunks == max_chunks_per_transfer || further_chunks_ == max_further_chunks) return false;
      ++further_chunks_;
    } else if (!share.sends) {
      if (receivers_ == max_receivers) return false;
      ++receivers_;
    }
    ++share.chunks;
    return true;
  }

  /// Gives up all but `chunks` of the share.
  void shrink(Share& share, std::size_t chunks) {
    for (; share.chunks > chunks; --share.chunks) {
      if (share.chunks > 1)
        --further_chunks_;
      else if (!share.sends)
        --receivers_;
    }
  }

 private:
  std::size_t receivers_ = 0;
  std::size_t further_chunks_ = 0;
};

}  // namespace weft::detail::transfer
