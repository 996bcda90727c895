#include "scheduler/cluster/pool_demand.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "scheduler/cluster/actor_demand.hpp"

namespace weft::detail::scheduler {
namespace {

// Workers are under memory pressure above this share of their memory limit.
constexpr double memory_pressure_threshold = 0.7;
// A plain task that has run for longer than this keeps a GPU or large-memory job, rather than start again elsewhere.
constexpr Duration max_lost_work = std::chrono::minutes{5};

double usable_memory(const ResourceSet& capacity) {
  return memory_pressure_threshold * static_cast<double>(std::max<std::uint64_t>(capacity.memory, 1));
}

/// Subtracts as much as it can from `amount`, and returns that.
std::uint64_t take(std::uint64_t& amount, std::uint64_t wanted) {
  const std::uint64_t taken = std::min(amount, wanted);
  amount -= taken;
  return taken;
}

// Another job cannot take over the memory of an actor's object. It would only be idle, retired, and requested again.
double memory_to_relieve(const WorkerState& worker, std::uint64_t resident_bytes) {
  const auto resident = static_cast<double>(resident_bytes);
  if (worker.actor_count == 0) return resident;
  return std::min(resident, std::max(usable_memory(worker.profile.capacity), static_cast<double>(worker.stored_bytes)));
}

}  // namespace

PoolDemand::PoolDemand(const JobPools& pools, const std::vector<AutoscalerStatus>& statuses, Time now)
    : pools_{pools},
      statuses_{statuses},
      now_{now},
      plain_candidates_{pools.candidates({})},
      demands_(pools.size()),
      memory_(pools.size()) {}

PoolDemand::WorkerUse PoolDemand::add_worker(const WorkerState& worker, const WorkerSample& sample) {
  const std::optional<std::size_t>& pool = sample.pool;
  const ResourceSet& capacity = worker.profile.capacity;
  const ActorUse actors = actor_use(worker);
  const bool has_tasks = (worker.assigned_count > 0 && !actors.is_at_rest) || actors.reserved_slots > 0;
  const std::uint64_t in_use =
      std::min<std::uint64_t>(capacity.cpus, actors.reserved_slots + (actors.is_at_rest ? 0 : worker.load.running));
  std::uint64_t busy = std::max<std::uint64_t>(in_use + worker.load.stealable, has_tasks);
  if (!pool) {
    plain_slots_ += busy;
    if (!worker.draining) slots_outside_jobs_ += capacity.cpus;
    return {.has_own_tasks = has_tasks};
  }

  WorkerUse use{.has_own_tasks = has_tasks};
  if (!takes_plain_tasks(*pool)) {
    const std::uint64_t own = actors.reserved_slots + slots_of_own_tasks(worker);
    use.has_own_tasks = own > 0;
    use.has_other_tasks = has_tasks && own == 0;
    demands_[*pool].slots += take(busy, own);
  } else if (!worker.draining) {
    // With a single pool for plain tasks, they stay among `plain_slots_`, which workers outside the jobs reduce.
    if (plain_candidates_.size() > 1) demands_[*pool].slots += take(busy, capacity.cpus);
    memory_[*pool].resident += memory_to_relieve(worker, sample.resident_bytes);
    memory_[*pool].threshold += usable_memory(capacity);
    has_worker_for_plain_tasks_ = true;
    has_worker_in_cheapest_pool_ |= *pool == plain_candidates_.front();
  }
  plain_slots_ += busy;
  const bool is_idle = sample.job_idle && *sample.job_idle >= statuses_[*pool].idle_timeout;
  const bool is_done = !use.has_own_tasks && (worker.draining || is_idle);
  use.results_can_move = add_results(worker, *pool, is_done);
  return use;
}

bool PoolDemand::takes_plain_tasks(std::size_t pool) const { return std::ranges::count(plain_candidates_, pool) != 0; }

std::uint64_t PoolDemand::slots_of_own_tasks(const WorkerState& worker) const {
  std::uint64_t slots = 0;
  const ResourceSet* last_needs = nullptr;  // Tasks that were submitted together share their needs.
  bool is_own = false;
  std::uint64_t calls = 0;
  for (const Task& task : worker.assigned) {
    // A call cannot start again elsewhere, and its actor would be lost if it outlasted the drain.
    calls += task.is_actor_call();
    if (task.is_actor() || task.is_actor_call()) continue;
    const ResourceSet& needs = task.needs();
    if (std::exchange(last_needs, &needs) != &needs) {
      // A task that names its worker, or that is too large for cheaper pools, is here for a reason.
      is_own = !needs.workers.empty() || std::ranges::none_of(pools_.candidates(needs), [&](std::size_t pool) {
        return takes_plain_tasks(pool);
      });
    }
    if (is_own || (task.assignment.started && now_ - task.assignment.since > max_lost_work))
      slots += std::max(1U, needs.cpus);
  }
  return slots + std::min<std::uint64_t>(calls, worker.actor_count);  // An actor runs one call at a time.
}

// Stored results count as demand. Otherwise a job that was added to relieve memory pressure would be retired as idle,
// and then requested again. Returns whether they count toward the cheapest pool instead of the worker's own.
bool PoolDemand::add_results(const WorkerState& worker, std::size_t pool, bool is_done) {
  const std::size_t cheapest = plain_candidates_.front();
  const JobPool& target = pools_[cheapest];
  const auto bytes = static_cast<double>(worker.stored_bytes);
  // The results must fit the pool at its largest, and one of them a worker.
  const double workers_needed = bytes / usable_memory(target.worker);
  const double workers_left =
      1.0 * target.max_jobs * target.workers_per_job - memory_[cheapest].slots_for_results / target.worker.cpus;
  const bool can_move = is_done && pool != cheapest && target.can_grow() &&
                        workers_needed <= std::min(workers_left, static_cast<double>(worker.stored.size()));
  const ResourceSet& keeper = can_move ? target.worker : worker.profile.capacity;
  memory_[can_move ? cheapest : pool].slots_for_results += bytes / usable_memory(keeper) * keeper.cpus;
  return can_move;
}

void PoolDemand::add_ready(const ResourceSet& needs, std::uint64_t slots, bool lacks_resources) {
  Candidates candidates = pools_.candidates(needs);
  if (lacks_resources) flag_shortage(candidates);
  // Each member of a gang needs a worker of its own, and their jobs should wait in Slurm's queue side by side.
  if (needs.gang != 0 && !candidates.empty())
    slots = std::max(slots * needs.gang, std::uint64_t{needs.gang} * pools_[candidates.front()].worker.cpus);
  if (candidates == plain_candidates_)
    plain_slots_ += slots;
  else
    ready_.push_back({std::move(candidates), slots});
}

void PoolDemand::add_ready_actors(const ResourceSet& needs, std::uint64_t count) {
  const Candidates candidates = pools_.candidates(needs);
  if (!candidates.empty())
    add_ready(needs, slots_for_actors(needs, count, pools_[candidates.front()].worker), needs.reserves());
}

// The size of a shortage is unknown, so one pool at a time grows until it is at its limit.
void PoolDemand::flag_shortage(const Candidates& candidates) {
  for (const std::size_t index : candidates) {
    demands_[index].lacks_resources = true;
    const JobPool& pool = pools_[index];
    if (pool.can_grow() && (std::cmp_less(statuses_[index].jobs.size(), pool.max_jobs) || pool.any_pending)) return;
  }
}

// Fills one pool after another up to its limit. A pool that has failed keeps its share, so that it tries again, but the
// next pool gets that share as well.
void PoolDemand::spread(const Candidates& candidates, std::uint64_t slots) {
  for (const std::size_t index : candidates) {
    const JobPool& pool = pools_[index];
    std::uint64_t room = std::uint64_t{pool.worker.cpus} * pool.workers_per_job * pool.max_jobs;
    take(room, demands_[index].slots);
    const std::uint64_t share = index == candidates.back() ? slots : std::min(slots, room);
    demands_[index].slots += share;
    if (pool.failure.empty()) slots -= share;
  }
}

std::vector<WorkerDemand> PoolDemand::finish() {
  plain_slots_ -= take(slots_outside_jobs_, plain_slots_);
  // Tasks that have fewer pools to choose from get their room first.
  for (ReadyGroup& group : ready_) spread(group.candidates, group.slots - take(slots_outside_jobs_, group.slots));
  spread(plain_candidates_, plain_slots_);
  for (std::size_t pool = 0; pool < demands_.size(); ++pool) {
    const Memory& memory = memory_[pool];
    WorkerDemand& demand = demands_[pool];
    demand.slots = std::max(demand.slots, static_cast<std::uint64_t>(std::ceil(memory.slots_for_results)));
    demand.memory_pressure = memory.resident > memory.threshold;
  }
  return std::move(demands_);
}

}  // namespace weft::detail::scheduler
