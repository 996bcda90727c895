#pragma once

#include <algorithm>
#include <chrono>

#include "common/base/time.hpp"

/// Guesses at the time that tasks take, for deciding whether one fits into a gap. An estimate of zero means none.
namespace weft::detail {

/// Adds a measurement to a moving average.
inline void update_mean(Duration& mean, Duration measured) {
  mean = std::max(Duration{1}, mean == Duration::zero() ? measured : mean + (measured - mean) / 4);
}

/// How long a task that has yet to start is expected to take.
[[nodiscard]] inline Duration expected_duration(Duration estimate) {
  return estimate != Duration::zero() ? estimate : std::chrono::seconds{10};
}

/// How much longer a running task is expected to take. One that is overdue is expected to be as much overdue again, so
/// a task that never ends leaves ever longer gaps for others.
[[nodiscard]] inline Duration expected_remainder(Duration estimate, Duration elapsed) {
  return std::chrono::abs(estimate - elapsed);
}

/// Whether a task that was let into a gap has run so long that it no longer counts as a short one.
[[nodiscard]] inline bool has_overrun(Duration estimate, Duration elapsed) {
  return elapsed - expected_duration(estimate) > std::chrono::seconds{10};
}

}  // namespace weft::detail
