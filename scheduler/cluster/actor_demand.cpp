#include "scheduler/cluster/actor_demand.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weft::detail::scheduler {
namespace {

/// The slots that one actor stands for, when as many like it as fit share a worker.
double slots_for_one(const ResourceSet& needs, const ResourceSet& capacity) {
  std::uint64_t per_worker = std::numeric_limits<std::uint64_t>::max();
  const auto limit = [&](std::uint64_t offered, std::uint64_t needed) {
    if (needed != 0 && offered >= needed) per_worker = std::min(per_worker, offered / needed);
  };
  limit(capacity.cpus, needs.actor_cpus);
  limit(capacity.memory, needs.memory);
  if (needs.shares_gpu())
    limit(capacity.gpu_memory, needs.gpu_memory);
  else
    limit(capacity.gpus, needs.gpus);
  for (const auto& [name, amount] : needs.resources) {
    if (const auto offered = capacity.resources.find(name); offered != capacity.resources.end())
      limit(static_cast<std::uint64_t>(offered->second), static_cast<std::uint64_t>(amount));
  }
  return capacity.cpus / static_cast<double>(per_worker);
}

// The tolerance keeps a sum such as ten tenths from being rounded up to two.
std::uint64_t whole_slots(double slots) {
  constexpr double tolerance = 1e-6;
  return static_cast<std::uint64_t>(std::max(1.0, std::ceil(slots - tolerance)));
}

}  // namespace

bool is_immovable(const Task& actor) {
  return actor.policy->actor_role == ActorRole::fixed || !actor.needs().workers.empty();
}

bool has_immovable_actor(const WorkerState& worker) {
  if (worker.actor_count == 0 || worker.suspended) return false;
  for (const Task& task : worker.assigned) {
    if (task.is_actor() && is_immovable(task)) return true;
  }
  return false;
}

std::uint64_t slots_for_actors(const ResourceSet& needs, std::uint64_t count, const ResourceSet& capacity) {
  return whole_slots(static_cast<double>(count) * slots_for_one(needs, capacity));
}

ActorUse actor_use(const WorkerState& worker) {
  if (worker.actor_count == 0) return {};
  double reserved = 0;
  for (const Task* holder : worker.reserving) {
    // No other job could take over an immovable actor whose worker is about to end.
    if (holder->is_actor() && !(worker.draining && is_immovable(*holder)))
      reserved += slots_for_one(holder->needs(), worker.profile.capacity);
  }
  // Saving an actor is no work for another job, which would only be retired in turn.
  const WorkerLoad& load = worker.load;
  const bool is_busy = !worker.draining && load.running + load.seceded + load.unstarted != 0;
  return {.reserved_slots = reserved > 0 ? whole_slots(reserved) : 0,
          .is_at_rest = worker.assigned_count == worker.actor_count && !is_busy};
}

}  // namespace weft::detail::scheduler
