#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "common/base/time.hpp"

namespace weft::detail::dashboard {

/// How fast one function's tasks end, over its last half minute of progress or, for slow ones, its last 30 endings.
class Pace {
 public:
  struct Counts {
    std::uint64_t ended = 0;
    std::uint64_t pending = 0;
    /// The same for tasks that have no parent. Nested tasks are born as the run goes on, so only these tell how much
    /// of it is left.
    std::uint64_t roots_ended = 0;
    std::uint64_t roots_pending = 0;

    /// From 0 to 1.
    [[nodiscard]] double progress() const;
  };

  /// Call it a few times a second.
  void observe(Time now, const Counts& counts);

  /// Tasks a second. Zero once they have stopped ending.
  [[nodiscard]] double rate(Time now, const Counts& counts) const;
  /// Seconds, once something has ended to judge by, and until they have stopped ending.
  [[nodiscard]] std::optional<double> time_left(Time now, const Counts& counts) const;

 private:
  /// Whether nothing has ended for much longer than the pauses so far.
  [[nodiscard]] bool has_stalled(Time now, const Counts& counts) const;

  struct Sample {
    Time at;
    Counts counts;
  };
  std::deque<Sample> samples_;
};

}  // namespace weft::detail::dashboard
