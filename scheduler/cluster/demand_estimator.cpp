#include "scheduler/cluster/demand_estimator.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// Workers are under memory pressure above this share of their memory limit.
constexpr double memory_pressure_threshold = 0.7;
// A host is avoided once its GPUs have been quarantined this many times in all.
constexpr std::size_t quarantines_per_bad_host = 2;

// Memory is summed over the workers, because while some of them have room, another job would not help.
struct MemoryTotals {
  double resident = 0;
  double threshold = 0;
  double slots_for_results = 0;  // The slots of as many workers as the stored results would fill to the threshold.

  void add(const ResourceSet& capacity, std::uint64_t stored_bytes, std::uint64_t resident_bytes, bool draining) {
    const double usable = memory_pressure_threshold * static_cast<double>(std::max<std::uint64_t>(capacity.memory, 1));
    slots_for_results += static_cast<double>(stored_bytes) / usable * capacity.cpus;
    if (draining) return;
    resident += static_cast<double>(resident_bytes);
    threshold += usable;
  }
};

}  // namespace

WorkerDemand DemandEstimator::estimate(Time now) {
  if (now < cached_until_) return cached_;
  cached_ = {};
  if (!jobs_.status()) return cached_;
  add_task_demand(cached_);
  add_jobs(cached_, now);
  add_bad_hosts(cached_);
  return cached_;
}

void DemandEstimator::note_cost(Time began, Duration cost) {
  constexpr std::size_t max_workers_without_cache = 1000;
  if (began < cached_until_ || core_.workers().size() <= max_workers_without_cache) return;
  cached_until_ = began + std::min<Duration>(50 * cost, std::chrono::seconds{2});
}

void DemandEstimator::add_task_demand(WorkerDemand& demand) const {
  const AutoscalerStatus& status = *jobs_.status();
  std::set<std::string> autoscaled_jobs;
  for (const AutoscalerStatus::Job& job : status.jobs) autoscaled_jobs.insert(job.id);

  std::uint64_t slots_outside_jobs = 0;
  MemoryTotals memory;
  for (const auto& [name, worker] : core_.workers()) {
    const Member& member = *membership_.find_peer(worker->id);
    const ResourceSet& capacity = worker->profile.capacity;
    demand.slots += std::max<std::uint64_t>(std::uint64_t{worker->load.running} + worker->load.stealable,
                                            worker->assigned_count > 0);
    if (autoscaled_jobs.contains(member.hello->worker().job()))
      memory.add(capacity, worker->stored_bytes, member.heartbeat->resident_bytes(), worker->draining);
    else if (!worker->draining)
      slots_outside_jobs += capacity.cpus;
  }
  for (const auto& [needs, pool] : core_.pools()) {
    // A new job cannot help tasks that are restricted to named workers, since its workers will have other names.
    if (pool.ready.empty() || !needs.workers.empty() || !needs.fit(status.worker, {})) continue;
    demand.slots += pool.ready.size() * std::max<std::uint64_t>(1, needs.cpus);
    // The tasks of a map wait for its common argument, which only waits for a first worker.
    if (pool.ready.top()->is_shared_part()) demand.slots += pool.ready.top()->dependents.size();
    demand.lacks_resources |= needs.reserves() || (pool.unschedulable && !needs.plain());
  }
  demand.slots -= std::min(demand.slots, slots_outside_jobs);
  // Stored results count as demand. Otherwise a job that was added to relieve memory pressure would be retired as idle,
  // and then requested again.
  demand.slots = std::max(demand.slots, static_cast<std::uint64_t>(std::ceil(memory.slots_for_results)));
  demand.memory_pressure = memory.resident > memory.threshold;
}

void DemandEstimator::add_jobs(WorkerDemand& demand, Time now) {
  std::map<std::string, WorkerDemand::Job> jobs;
  for (const auto& [id, record] : jobs_.records())
    jobs[id] = {.id = id, .tasks_finished = record.finished_by_former_workers};
  // Specs are counted and not processes, because a supervisor starts its workers only once there is a client.
  for (const auto& [key, supervisor] : membership_.supervisors()) {
    const auto job = jobs.find(supervisor->hello->supervisor().job());
    if (job == jobs.end()) continue;
    job->second.workers += supervisor->specs().size();
    job->second.draining |= supervisor->retiring;
  }
  std::set<std::string> jobs_with_tasks;
  for (const auto& [name, worker] : core_.workers()) {
    const auto job = jobs.find(membership_.find_peer(worker->id)->hello->worker().job());
    if (job == jobs.end()) continue;
    job->second.tasks_finished += worker->tasks_finished;
    job->second.holds_results |= !worker->stored.empty();
    if (worker->assigned_count > 0) jobs_with_tasks.insert(job->first);
  }
  for (auto& [id, job] : jobs) {
    job.idle = jobs_.observe(id, job.tasks_finished, jobs_with_tasks.contains(id), now);
    demand.jobs.push_back(std::move(job));
  }
}

void DemandEstimator::add_bad_hosts(WorkerDemand& demand) const {
  std::map<std::string, std::size_t> quarantines_by_host;
  for (const auto& [key, quarantine] : quarantines_.entries()) quarantines_by_host[key.first] += quarantine.count;
  for (const auto& [host, count] : quarantines_by_host) {
    if (count >= quarantines_per_bad_host) demand.bad_hosts.push_back(host);
  }
}

}  // namespace weft::detail::scheduler
