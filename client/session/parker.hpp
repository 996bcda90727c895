#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/base/time.hpp"

namespace weft::detail::client {

/// Puts one thread to sleep until another wakes it. An `unpark` is remembered until the next `park`, so it may be
/// stale, and the woken thread must check its own condition.
class Parker {
 public:
  void unpark();
  /// Returns false if the deadline came first.
  bool park(Time deadline);
  /// For a thread that polls instead of parking: whether `unpark` has been called, which this forgets.
  [[nodiscard]] bool take_unpark() { return unparked_.load(std::memory_order_relaxed) && unparked_.exchange(false); }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> unparked_ = false;
};

}  // namespace weft::detail::client
