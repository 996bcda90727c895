#pragma once

#include <algorithm>
#include <chrono>

#include "common/base/time.hpp"

namespace weft::detail {

/// A clock that leaves out the time in which the process was stopped, as by Ctrl-Z or `scontrol suspend`. The system
/// does not report that time, so the clock must be read every `poll_interval`, and takes a much longer gap for a stop.
class ActiveClock {
 public:
  static constexpr Duration poll_interval = std::chrono::milliseconds{100};

  /// Call this when readings begin, or begin again after a pause.
  void start(Time now) { last_read_ = now; }
  /// Converts the present time.
  [[nodiscard]] Time read(Time now) {
    if (now - last_read_ > 3 * poll_interval) stopped_ += now - last_read_ - poll_interval;
    last_read_ = std::max(last_read_, now);
    return now - stopped_;
  }
  /// When the clock is to be read next, by someone who waits for it to show `deadline`.
  [[nodiscard]] Time next_reading(Time deadline) const {
    return std::min(deadline, last_read_ - stopped_ + poll_interval) + stopped_;
  }

 private:
  Time last_read_{};
  Duration stopped_{};
};

}  // namespace weft::detail
