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
    bool awaits_turn = false;
  };

  /// Counts one more chunk in flight, or returns false if there is no room for it.
  [[nodiscard]] bool try_add(Share& share) {
    // While receivers wait for a turn, the others finish what they have posted and then wait too.
    const bool must_yield = !share.sends && !share.awaits_turn && awaiting_turn_ > 0;
    if (share.chunks > 0) {
      if (must_yield || share.chunks == max_chunks_per_transfer || further_chunks_ == max_further_chunks) return false;
      ++further_chunks_;
    } else if (!share.sends) {
      set_awaits_turn(share, must_yield || receivers_ == max_receivers);
      if (share.awaits_turn) return false;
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

  /// For a transfer that has failed.
  void remove(Share& share) {
    shrink(share, 0);
    set_awaits_turn(share, false);
  }

 private:
  void set_awaits_turn(Share& share, bool awaits) {
    if (share.awaits_turn != awaits) awaiting_turn_ = awaits ? awaiting_turn_ + 1 : awaiting_turn_ - 1;
    share.awaits_turn = awaits;
  }

  std::size_t awaiting_turn_ = 0;
  std::size_t receivers_ = 0;
  std::size_t further_chunks_ = 0;
};

}  // namespace weft::detail::transfer
