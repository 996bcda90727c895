#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/base/time.hpp"

namespace weft::detail {

/// Wakes one thread. A ring is remembered until it is heard, and may be stale: the sleeper checks its own condition.
class Bell {
 public:
  void ring();
  /// False if the deadline came first.
  bool wait(Time deadline);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> rung_ = false;
};

}  // namespace weft::detail
