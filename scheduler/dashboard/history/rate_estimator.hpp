#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "common/base/time.hpp"

namespace weft::detail::dashboard {

/// Estimates the rate at which one function's tasks end, and the time that the rest will take. The estimate covers the
/// last 30 seconds of progress or, if tasks end less than once a second, the last 30 tasks.
class RateEstimator {
 public:
  struct Counts {
    std::uint64_t ended = 0;  ///< Tasks that have finished or failed.
    std::uint64_t pending = 0;
    /// The counts of root tasks. Nested tasks are submitted as the run goes on, so only root tasks show how much of
    /// the run is left.
    std::uint64_t roots_ended = 0;
    std::uint64_t roots_pending = 0;

    /// The share that is done, from 0 to 1. It counts only root tasks while any of them are pending.
    [[nodiscard]] double progress() const;
  };

  /// Records the current counts. Call it a few times a second.
  void observe(Time now, const Counts& counts);

  /// Tasks per second, or zero if progress has stalled.
  [[nodiscard]] double rate(Time now, const Counts& counts) const;
  /// The seconds that the pending tasks will take. Unknown until a task has ended, and while progress has stalled.
  [[nodiscard]] std::optional<double> time_left(Time now, const Counts& counts) const;

 private:
  /// Whether no task has ended for much longer than any gap between the samples.
  [[nodiscard]] bool has_stalled(Time now, const Counts& counts) const;

  struct Sample {
    Time at;
    Counts counts;
  };
  std::deque<Sample> samples_;  ///< Oldest first. A sample is added only when tasks have ended.
};

}  // namespace weft::detail::dashboard
