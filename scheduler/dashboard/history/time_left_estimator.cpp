#include "scheduler/dashboard/history/time_left_estimator.hpp"

#include <algorithm>

namespace weft::detail::dashboard {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_samples = 30;
constexpr Duration min_sample_interval = 1s;
constexpr int max_samples_per_task_time = 8;
constexpr std::uint64_t min_tasks_done = 2;
// The tasks count as complete once one has ended this long after the last was added.
constexpr Duration min_time_after_growth = 1s;
// Progress has stalled once no task has ended for `min_stall`, and for `stall_factor` times the longest recent gap.
constexpr Duration min_stall = 10s;
constexpr int stall_factor = 3;

}  // namespace

void TimeLeftEstimator::observe(Time now, const Observation& observation) {
  if (last_end_ && observation.tasks_done + observation.tasks_left > latest_.tasks_done + latest_.tasks_left)
    last_growth_ = now;
  if (observation.tasks_left == 0) {
    start_over(now, observation);
    last_growth_.reset();
  } else if (observation.tasks_done != latest_.tasks_done) {
    on_tasks_done(now, observation);
  } else if (!last_end_ && observation.running == 0) {
    start_over(now, observation);  // The wait for workers says nothing about the pace.
  }
  latest_ = observation;
  observed_at_ = now;
}

void TimeLeftEstimator::start_over(Time start, const Observation& observation) {
  samples_ = {{start, observation.work_done}};
  done_at_start_ = observation.tasks_done;
  last_end_.reset();
}

void TimeLeftEstimator::on_tasks_done(Time now, const Observation& observation) {
  if (last_end_ && has_stalled()) start_over(*last_end_, latest_);
  // Neither does the time for which the first tasks were queued behind others.
  if (!last_end_ && !observation.is_nested)
    samples_.front().at = std::max(samples_.front().at, observed_at_ - observation.task_time);
  last_end_ = now;
  const Duration interval = std::max(min_sample_interval, observation.task_time / max_samples_per_task_time);
  if (now - samples_.back().at < interval) return;
  if (samples_.size() == max_samples) samples_.pop_front();
  samples_.push_back({now, observation.work_done});
}

bool TimeLeftEstimator::has_stalled() const {
  Duration longest_gap = latest_.task_time;
  for (std::size_t i = 1; i < samples_.size(); ++i)
    longest_gap = std::max(longest_gap, samples_[i].at - samples_[i - 1].at);
  const Duration pause = observed_at_ - last_end_.value_or(observed_at_);
  return pause > min_stall && pause / stall_factor > longest_gap;
}

std::optional<double> TimeLeftEstimator::time_left() const {
  const std::uint64_t needed = std::max(min_tasks_done, std::min(latest_.tasks_left, latest_.running));
  if (!last_end_ || latest_.tasks_done - done_at_start_ < needed || has_stalled()) return std::nullopt;
  if (last_growth_ && *last_end_ < *last_growth_ + min_time_after_growth) return std::nullopt;
  const Sample& first = samples_.front();
  if (latest_.work_done <= first.work_done) return std::nullopt;

  // The pace is taken at the last end and counted down from there, so that it does not sink between long tasks.
  const double seconds_per_work = to_seconds(*last_end_ - first.at) / (latest_.work_done - first.work_done);
  const double left = std::max(latest_.work_left * seconds_per_work, to_seconds(latest_.task_time)) -
                      to_seconds(observed_at_ - *last_end_);
  return left > 0 ? std::optional{left} : std::nullopt;
}

}  // namespace weft::detail::dashboard
