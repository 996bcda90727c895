#pragma once

#include <algorithm>

#include "common/base/time.hpp"

namespace weft::detail::worker {

/// Limits a rate, and allows bursts: what is used fills the bucket, which drains steadily.
class LeakyBucket {
 public:
  /// A change of the capacity leaves the bucket no more than full.
  void set_limits(double capacity, double drain_per_second) {
    capacity_ = capacity;
    drain_per_second_ = drain_per_second;
    level_ = std::min(level_, capacity);
  }
  void drain_until(Time now) {
    level_ = std::max(0.0, level_ - drain_per_second_ * to_seconds(now - drained_until_));
    drained_until_ = now;
  }
  void add(double amount) { level_ += amount; }
  /// Zero if the bucket is empty, and one or more if it is full.
  [[nodiscard]] double fullness() const { return capacity_ > 0 ? level_ / capacity_ : 1; }

 private:
  double capacity_ = 0;
  double drain_per_second_ = 0;
  double level_ = 0;
  Time drained_until_{};
};

}  // namespace weft::detail::worker
