#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "common/base/time.hpp"

namespace weft::detail::worker {

/// Converts this process's times to the scheduler's.
///
/// A message cannot arrive before it was sent, so each one gives a lower bound for how far the scheduler's clock is
/// ahead. The estimate is the highest bound, and it sinks as fast as two clocks can drift apart. So it is late by about
/// the latency of the quickest recent message.
class TraceClock {
 public:
  /// `sent` is by the scheduler's clock, and `received` by this one.
  void on_message(Time sent, Time received, bool same_host) {
    const Duration bound = sent - received;
    // Processes on one host have the same clock, unless containers only make it seem that they are on one.
    if (!last_received_) is_same_clock_ = same_host && bound <= Duration::zero() && bound > -max_local_latency;
    if (!is_same_clock_)
      offset_ = last_received_ ? std::max(bound, offset_ - (received - *last_received_) / inverse_max_drift) : bound;
    last_received_ = received;
  }

  /// Each result is later than the one before, so spans still nest after the estimate has changed.
  [[nodiscard]] Time convert(Time now) { return last_result_ = std::max(now + offset_, last_result_ + min_step); }

 private:
  static constexpr Duration max_local_latency = std::chrono::seconds{1};
  static constexpr int inverse_max_drift = 10'000;
  // A viewer reads times as floating-point microseconds, which must not round two of them to the same value.
  static constexpr Duration min_step = std::chrono::nanoseconds{4};

  std::optional<Time> last_received_;
  bool is_same_clock_ = false;
  Duration offset_{};
  Time last_result_{};
};

}  // namespace weft::detail::worker
