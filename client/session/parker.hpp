#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/time.hpp"

namespace weft::detail::client {

/// Puts one thread to sleep until another wakes it. An `unpark` is remembered until the next `park`, so it may be
/// stale, and the woken thread must check its own condition. It uses a futex, since a condition variable would add a
/// third system call to each switch between task threads, and `std::atomic::wait` has no deadline.
class Parker {
 public:
  void unpark();
  /// Returns false if the deadline came first.
  bool park(Time deadline);
  /// For a thread that polls instead of parking: whether `unpark` has been called, which this forgets.
  [[nodiscard]] bool take_unpark() { return is_unparked() && state_.exchange(State::awake) == State::unparked; }

 private:
  enum class State : std::uint32_t { awake, asleep, unparked };

  [[nodiscard]] bool is_unparked() const { return state_.load(std::memory_order_relaxed) == State::unparked; }
  void spin(Time now, Time until) const;
  void sleep(Time deadline);

  std::atomic<State> state_ = State::awake;
};

}  // namespace weft::detail::client
