#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "common/base/time.hpp"

namespace weft::detail::dashboard {

/// Estimates the time that some tasks will still take, from the pace at which they have ended over the last 30 seconds
/// or, if they are long, over the time of about four. It gives no estimate where that pace says too little:
/// - until as many tasks have ended as run at once, since those that start together tend to end together;
/// - while more tasks keep coming;
/// - once none has ended for much longer than usual, or the estimate has run out.
class TimeLeftEstimator {
 public:
  struct Observation {
    std::uint64_t tasks_done = 0;  ///< This never falls.
    std::uint64_t tasks_left = 0;
    double work_done = 0;  ///< The same in any unit that weighs tasks by their cost.
    double work_left = 0;
    std::uint64_t running = 0;  ///< The tasks of any kind that hold slots in the cluster.
    Duration task_time{};       ///< How long the longest kind of these tasks keeps a thread.
    /// The tasks may have been under way for longer than `task_time`, through children that they left behind.
    bool is_nested = false;
  };

  /// No task had been done at the time `start`.
  explicit TimeLeftEstimator(Time start) : observed_at_{start}, samples_{{start, 0}} {}

  /// Call it a few times a second.
  void observe(Time now, const Observation& observation);
  /// In seconds from the latest observation.
  [[nodiscard]] std::optional<double> time_left() const;

 private:
  void start_over(Time start, const Observation& observation);
  void on_tasks_done(Time now, const Observation& observation);
  [[nodiscard]] bool has_stalled() const;

  struct Sample {
    Time at;
    double work_done;
  };

  Observation latest_;
  Time observed_at_;
  std::deque<Sample> samples_;  // Oldest first. The first is the start, and the others are times at which tasks ended.
  std::uint64_t done_at_start_ = 0;
  std::optional<Time> last_end_;     // Nothing until a task has ended since the start.
  std::optional<Time> last_growth_;  // When tasks were last added after the first had ended.
};

}  // namespace weft::detail::dashboard
