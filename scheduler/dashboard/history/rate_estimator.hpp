#pragma once

#include <cstdint>
#include <deque>

#include "common/base/time.hpp"

namespace weft::detail::dashboard {

/// Estimates the rate at which one function's tasks end. The estimate covers the last 30 seconds of progress or, if
/// tasks end less than once a second, the last 30 tasks.
class RateEstimator {
 public:
  struct Counts {
    std::uint64_t ended = 0;  ///< Tasks that have finished or failed.
    std::uint64_t pending = 0;
  };

  /// Records the current counts. Call it a few times a second.
  void observe(Time now, const Counts& counts);

  /// Tasks per second, or zero if progress has stalled.
  [[nodiscard]] double rate(Time now, const Counts& counts) const;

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
