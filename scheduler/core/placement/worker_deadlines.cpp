#include "scheduler/core/placement/worker_deadlines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/units.hpp"

namespace weft::detail::scheduler {

bool WorkerDeadlines::is_last_resort(const WorkerState& worker, const Task& task) {
  const ResourceSet& needs = task.needs();
  // A worker of the next Slurm job will live about as long as this one does in all.
  const std::optional<ResourceSet>& job_worker = expected_.capacity().job_worker;
  if (job_worker && needs.workers.empty() && needs.fit(*job_worker, {}) &&
      worker.joined + needs.duration < worker.deadline)
    return false;

  const auto [latest, is_new] = latest_.try_emplace(needs);
  for (auto other = workers_.by_name().begin(); is_new && other != workers_.by_name().end(); ++other) {
    const WorkerState& candidate = *other->second;
    if (candidate.is_usable() && needs.allow(other->first) && needs.fit(candidate.profile.capacity, {}))
      latest->second = std::max(latest->second, candidate.deadline);
  }
  return now_ + needs.duration > latest->second;
}

void WorkerDeadlines::on_placed(const WorkerState& worker, const Task& task) {
  if (has_time(worker, task) || !warned_.insert(task.function->id).second) return;
  outbox_.warn(
      fmt::format("{} has a `duration` of {}, but no worker has that long left. It starts on worker {}, which ends in "
                  "{}. Give workers a longer walltime, or split the task.",
                  task.label(), format_duration(task.needs().duration), worker.profile.name,
                  format_duration(std::max(worker.deadline - now_, Duration::zero()))));
}

}  // namespace weft::detail::scheduler
