#pragma once

#include <algorithm>

#include "launch/autoscaler/policy.hpp"

namespace weft::detail::launch {

/// Decides when to list the batch system's queue: often after an event, and seldom while nothing happens, since every
/// listing loads a controller that all users share.
class ListingSchedule {
 public:
  explicit ListingSchedule(const ScalingPolicy& policy)
      : min_interval_{policy.min_listing_interval}, max_interval_{policy.max_listing_interval} {}

  /// A job was submitted, started, lost its workers or was cancelled, so further changes are likely soon.
  void on_event(Time now) { last_event_ = now; }
  /// Counts the next interval from now, as if the queue had just been listed.
  void restart(Time now) { last_listing_ = now; }
  void on_listed(Time now) {
    last_listing_ = now;
    failures_ = 0;
  }
  void on_failed(Time now) {
    last_listing_ = now;
    ++failures_;
  }

  [[nodiscard]] bool is_due(Time now) const {
    const Duration quiet_time = last_listing_ - last_event_;
    return now - last_listing_ >= std::clamp(quiet_time / 3, min_interval_, max_interval_);
  }
  [[nodiscard]] Time last_listing() const { return last_listing_; }
  /// How many listings in a row have failed.
  [[nodiscard]] int failures() const { return failures_; }

 private:
  Duration min_interval_;
  Duration max_interval_;
  Time last_listing_{};
  Time last_event_{};
  int failures_ = 0;
};

}  // namespace weft::detail::launch
