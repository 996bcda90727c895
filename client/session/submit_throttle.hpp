#pragma once

#include <algorithm>
#include <cstddef>

#include "common/base/time.hpp"

namespace weft::detail::client {

/// Keeps a client that holds very many futures from running far ahead of a cluster that finishes tasks almost as fast
/// as they are submitted. A pending task takes seven times the scheduler's memory that a finished one does, and a short
/// queue stays in the processor's cache.
///
/// A pause that does not shorten the queue in time doubles the length that is allowed. So however many slow tasks a
/// program submits, it loses only a few pauses.
class SubmitThrottle {
 public:
  static constexpr Duration max_pause = std::chrono::milliseconds{20};

  /// `held` is the number of the client's futures, and `pending` that of those which have not settled.
  [[nodiscard]] bool should_pause(std::size_t held, std::size_t pending) {
    if (held < min_held || pending < step) limit_ = std::max(usual_limit, pending + 1);
    return pending >= limit_;
  }
  [[nodiscard]] bool may_resume(std::size_t pending) const { return pending + step <= limit_; }
  void on_resumed(std::size_t pending) {
    limit_ = std::max(usual_limit, may_resume(pending) ? pending + step / 2 : 2 * pending);
  }

 private:
  // Fewer futures take little memory in any case. And a long queue has its use: a dependent that is submitted while its
  // inputs are pending follows them to their worker, and their values never travel.
  static constexpr std::size_t min_held = 300'000;
  static constexpr std::size_t usual_limit = 16'384;
  static constexpr std::size_t step = 4096;

  std::size_t limit_ = usual_limit;
};

}  // namespace weft::detail::client
