#pragma once

#include <chrono>

namespace weft::detail {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = Clock::duration;

/// Longer than any run, yet safe to add to a `Time`.
inline constexpr Duration forever = std::chrono::hours{24 * 365 * 50};
inline constexpr Time never = Time::max();

[[nodiscard]] inline double to_seconds(Duration span) { return std::chrono::duration<double>{span}.count(); }

/// Converts seconds to a duration, clamped to between zero and `forever`.
[[nodiscard]] inline Duration from_seconds(double seconds) {
  if (!(seconds > 0)) return Duration::zero();
  if (seconds >= to_seconds(forever)) return forever;
  return std::chrono::ceil<Duration>(std::chrono::duration<double>{seconds});
}

}  // namespace weft::detail
