#include "scheduler/cluster/demand_estimator.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "scheduler/cluster/actor_demand.hpp"

namespace weft::detail::scheduler {

WorkerDemand DemandEstimator::estimate(std::size_t pool, Time now) {
  if (now >= cached_until_ || pool >= cached_.size()) refresh(now);
  return cached_.at(pool);
}

void DemandEstimator::note_cost(Time began, Duration cost) {
  constexpr std::size_t max_workers_without_cache = 1000;
  if (began < cached_until_ || core_.workers().size() <= max_workers_without_cache) return;
  cached_until_ = began + std::min<Duration>(50 * cost, std::chrono::seconds{2});
}

void DemandEstimator::refresh(Time now) {
  observe_workers();
  PoolDemand demand{jobs_.pools(), jobs_.statuses(), now};
  JobUses uses = list_jobs();
  find_immovable_actors(uses);
  add_workers(demand, uses, now);
  add_ready_tasks(demand);
  cached_ = demand.finish();

  for (auto& [id, use] : uses) {
    using Work = BatchJobs::Work;
    const Work other_work = demand.has_worker_for_plain_tasks() ? Work::dispensable : Work::needed;
    const Work work = use.has_own_tasks ? Work::needed : use.has_other_tasks ? other_work : Work::none;
    use.job.idle = jobs_.observe(id, use.job.tasks_finished, work, now);
    use.job.holds_results |= use.has_movable_results && !use.job.draining && !demand.has_worker_in_cheapest_pool();
    // A job may join before its autoscaler has listed it. Autoscalers ignore the jobs of others.
    const std::optional<std::size_t> owner = jobs_.pool_of(id);
    for (std::size_t pool = 0; pool < cached_.size(); ++pool) {
      if (owner.value_or(pool) == pool) cached_[pool].jobs.push_back(use.job);
    }
  }
  const std::vector<std::string> hosts = bad_hosts();
  for (WorkerDemand& each : cached_) each.bad_hosts = hosts;
}

void DemandEstimator::observe_workers() {
  for (const auto& [name, worker] : core_.workers()) {
    if (const auto pool = jobs_.pool_of(membership_.find_peer(worker->id)->job()))
      jobs_.observe_worker(*pool, worker->profile.capacity);
  }
}

DemandEstimator::JobUses DemandEstimator::list_jobs() const {
  JobUses uses;
  for (const auto& [id, record] : jobs_.records())
    uses[id].job = {.id = id, .tasks_finished = record.finished_by_former_workers};
  // Specs are counted and not processes, because a supervisor starts its workers only once there is a client.
  for (const auto& [key, supervisor] : membership_.supervisors()) {
    const auto use = uses.find(supervisor->job());
    if (use == uses.end()) continue;
    WorkerDemand::Job& job = use->second.job;
    // A job of several nodes serves for as long as one of its nodes does.
    job.draining = supervisor->retiring && (job.draining || job.workers == 0);
    job.workers += supervisor->specs().size();
    job.silent |= membership_.has_missed_heartbeat(*supervisor);
  }
  return uses;
}

void DemandEstimator::find_immovable_actors(JobUses& uses) const {
  for (const auto& [name, worker] : core_.workers()) {
    if (!has_immovable_actor(*worker)) continue;
    if (const auto use = uses.find(membership_.find_peer(worker->id)->job()); use != uses.end())
      use->second.job.has_immovable_actor = true;
  }
}

void DemandEstimator::add_workers(PoolDemand& demand, JobUses& uses, Time now) const {
  for (const auto& [name, worker] : core_.workers()) {
    const Member& member = *membership_.find_peer(worker->id);
    const auto entry = uses.find(member.job());
    const bool stays = entry != uses.end() && entry->second.job.has_immovable_actor;
    const PoolDemand::WorkerUse found = demand.add_worker(
        *worker, {.pool = jobs_.pool_of(member.job()),
                  .job_idle = stays ? std::nullopt : std::optional{jobs_.idle_time(member.job(), now)},
                  .resident_bytes = member.heartbeat->resident_bytes()});
    if (entry == uses.end()) continue;
    JobUse& use = entry->second;
    use.job.tasks_finished += worker->tasks_finished;
    use.has_own_tasks |= found.has_own_tasks;
    use.has_other_tasks |= found.has_other_tasks;
    (found.results_can_move ? use.has_movable_results : use.job.holds_results) |= !worker->stored.empty();
  }
}

void DemandEstimator::add_ready_tasks(PoolDemand& demand) const {
  for (const auto& [size_class, pool] : core_.pools()) {
    // A new job cannot help tasks that are restricted to named workers, since its workers will have other names.
    if (pool.ready.empty() || !size_class.workers.empty()) continue;
    const Task& first = *pool.ready.top();
    if (first.is_shared_part()) {
      add_shared_part(demand, first, pool.ready.size());
      continue;
    }
    const ResourceSet& needs = first.needs();
    if (needs.is_actor) {
      demand.add_ready_actors(needs, pool.ready.size());
      continue;
    }
    demand.add_ready(needs, pool.ready.size() * std::max<std::uint64_t>(1, needs.cpus),
                     needs.reserves() || (pool.unschedulable && !needs.plain()));
  }
}

// The tasks of a map wait for its common argument, which only waits for a first worker. So it asks for their kind.
void DemandEstimator::add_shared_part(PoolDemand& demand, const Task& part, std::uint64_t parts) const {
  const ResourceSet& reader = policy_of(part.extra->reader_policy).needs;
  demand.add_ready(reader, parts + part.dependents.size(), false);
  // The readers are failed only once they are ready, so a worker must come even if none of their kind can.
  const JobPools& pools = jobs_.pools();
  if (std::ranges::none_of(pools.candidates(reader), [&](std::size_t index) { return pools[index].can_grow(); }))
    demand.add_ready({}, 1, false);
}

std::vector<std::string> DemandEstimator::bad_hosts() const {
  // A host is avoided once its GPUs have been quarantined this many times in all.
  constexpr std::size_t quarantines_per_bad_host = 2;
  std::map<std::string, std::size_t> quarantines_by_host;
  for (const auto& [key, quarantine] : quarantines_.entries()) quarantines_by_host[key.first] += quarantine.count;
  std::vector<std::string> hosts;
  for (const auto& [host, count] : quarantines_by_host) {
    if (count >= quarantines_per_bad_host) hosts.push_back(host);
  }
  return hosts;
}

}  // namespace weft::detail::scheduler
