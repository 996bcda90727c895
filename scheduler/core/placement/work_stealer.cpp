#include "scheduler/core/placement/work_stealer.hpp"

#include <algorithm>

namespace weft::detail::scheduler {

void WorkStealer::recall_tasks() {
  const bool nested_only = workers_.count(WorkerList::idle) == 0;
  const std::size_t thieves = workers_.count(nested_only ? WorkerList::idle_for_nested : WorkerList::idle);
  const std::size_t victims = workers_.count(nested_only ? WorkerList::stealable_nested : WorkerList::stealable);
  if (thieves == 0 || victims == 0) return;
  const std::uint64_t thieves_each = (thieves + victims - 1) / victims;
  while (recalls_in_flight_ < thieves) {
    WorkerState* victim =
        nested_only ? workers_.next<WorkerList::stealable_nested>() : workers_.next<WorkerList::stealable>();
    if (victim == nullptr) return;
    const std::uint64_t stealable = nested_only ? victim->load.stealable_nested : victim->load.stealable;
    Orders& orders = outbox_.to(*victim);
    // The victim and its thieves end up with equal shares of the spare tasks, rounded in favour of the thieves.
    orders.recall = static_cast<std::uint32_t>((stealable * thieves_each + thieves_each) / (thieves_each + 1));
    orders.recall_nested_only = nested_only;
    victim->recalling = true;
    ++recalls_in_flight_;
    workers_.update(*victim);
  }
}

// Recalls the queue of a busy GPU if an idle GPU could take the last task in that queue.
void WorkStealer::recall_gpu_tasks() {
  constexpr std::size_t max_checked_per_pass = 16;
  if (workers_.count(WorkerList::idle_gpu) == 0) return;
  for (std::size_t left = std::min(workers_.count(WorkerList::gpu_queue), max_checked_per_pass); left > 0; --left) {
    WorkerState& busy = *workers_.next<WorkerList::gpu_queue>();
    const WorkerState& idle = *workers_.next<WorkerList::idle_gpu>();
    const Task* last = busy.assigned.back();
    while (last != nullptr && !(last->assignment.reserving && last->needs().gpus > 0))
      last = busy.assigned.before(*last);
    if (last == nullptr || !workers_.takes(idle, *last) || !last->needs().allow(idle.profile.name) ||
        !last->needs().fit(idle.profile.capacity, idle.reserved))
      continue;
    outbox_.to(busy).recall_gpu_tasks = busy.gpu_tasks_recalled = true;
    workers_.update(busy);
  }
}

}  // namespace weft::detail::scheduler
