#include "launch/autoscaler/scaling_target.hpp"

#include <algorithm>
#include <cstdint>

namespace weft::detail::launch {

void ScalingTarget::update(const Demand& demand, const JobTable& table, JobRange range, Time now) {
  const auto per_job = static_cast<std::uint64_t>(slots_per_job_);
  const std::uint64_t for_backlog = demand.slots / per_job + (demand.slots % per_job != 0 ? 1 : 0);
  int wanted = static_cast<int>(std::min(for_backlog, static_cast<std::uint64_t>(range.max)));

  if (!demand.memory_pressure && !demand.lacks_resources) {
    jobs_for_shortage_ = 0;
  } else if (table.count(WorkerJob::Phase::starting) == 0 && (!last_join_ || now - *last_join_ >= cooldown_)) {
    // The size of a shortage is unknown, and each round of jobs costs a wait in the queue, so each round adds half.
    const int serving = table.count(WorkerJob::Phase::serving);
    jobs_for_shortage_ = serving + std::max(serving / 2, 1);
  } else {
    jobs_for_shortage_ = std::max(jobs_for_shortage_, table.active_count());
  }
  wanted = std::max(wanted, jobs_for_shortage_);

  const auto holds_results = [](const WorkerJob& job) {
    return job.activity.workers > 0 && job.activity.holds_results;
  };
  if (std::ranges::any_of(table.jobs(), holds_results)) wanted = std::max(wanted, 1);
  jobs_ = std::clamp(wanted, range.min, range.max);
}

}  // namespace weft::detail::launch
