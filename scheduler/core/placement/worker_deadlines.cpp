#include "scheduler/core/placement/worker_deadlines.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/units.hpp"
#include "scheduler/core/records/gang.hpp"

namespace weft::detail::scheduler {

bool WorkerDeadlines::is_last_resort(const WorkerState& worker, const Task& task) {
  if (Gang* gang = task.gang(); gang != nullptr && !gang->lacks_time_since) gang->lacks_time_since = now_;
  if (would_replacement_help(worker, task)) return false;
  const auto [answer, is_new] = enough_time_.try_emplace(task.needs());
  if (is_new) answer->second = have_enough_time(task.needs());
  return !answer->second;
}

// A worker of the next Slurm job will live about as long as this one does in all, unless its pool has much longer jobs.
bool WorkerDeadlines::would_replacement_help(const WorkerState& worker, const Task& task) const {
  const ResourceSet& needs = task.needs();
  // Jobs may start so far apart that enough of them are never young at once. So a gang waits for one set of new
  // workers, and not for a second.
  if (task.gang() != nullptr && worker.joined > *task.gang()->lacks_time_since) return false;
  if (!needs.workers.empty()) return false;
  const JobPools& pools = expected_.capacity().job_pools;
  const Duration life = worker.deadline - worker.joined;
  return std::ranges::any_of(pools.candidates(needs), [&](std::size_t index) {
    const JobPool& pool = pools[index];
    if (pools.size() == 1) return needs.duration < life;
    return pool.can_grow() && needs.duration < pool.work_time && (needs.duration < life || pool.work_time > 2 * life);
  });
}

// Whether a present worker that satisfies the needs has time for them or, for a gang, whether enough workers do.
bool WorkerDeadlines::have_enough_time(const ResourceSet& needs) const {
  const auto suits = [&](const auto& entry) {
    const WorkerState& worker = *entry.second;
    return worker.is_usable() && needs.allow(entry.first) && needs.fit(worker.profile.capacity, {}) &&
           worker.has_time_for(needs, now_);
  };
  return std::ranges::count_if(workers_.by_name(), suits) >= std::max(1U, needs.gang);
}

void WorkerDeadlines::on_placed(const WorkerState& worker, const Task& task) {
  if (worker.has_time_for(task.needs(), now_) || !warned_.insert(task.function->id).second) return;
  outbox_.warn(
      fmt::format("{} has a `duration` of {}, but {} that long left. It starts on worker {}, which ends in "
                  "{}. Give workers a longer walltime, or split the task.",
                  task.description(), format_duration(task.needs().duration),
                  task.in_gang() ? "too few workers have" : "no worker has", worker.profile.name,
                  format_duration(std::max(worker.deadline - now_, Duration::zero()))));
}

}  // namespace weft::detail::scheduler
