#include "scheduler/core/placement/dispatcher.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

namespace weft::detail::scheduler {
namespace {

// Locality and priority send tasks past a worker's window, until the worker has this many tasks for each slot.
constexpr std::size_t max_tasks_per_slot = 1024;
// A window with this much room means that tasks are tiny. Tiny tasks are sent in runs, which keeps neighbouring tasks,
// and so their dependents, on one worker.
constexpr std::int64_t wide_window = 16;
// A value with more replicas than this attracts no task to any of them, because it is or soon will be everywhere.
constexpr std::size_t max_compared_replicas = 32;
// The least occupied worker is chosen among this many candidates, and a few more for each ready task.
constexpr std::size_t min_candidates = 64;
constexpr std::size_t candidates_per_task = 4;

bool can_exceed_window(const WorkerState& worker) {
  return worker.assigned_count < max_tasks_per_slot * worker.profile.capacity.cpus;
}

// Whether the worker has a task of lower priority, which it would run after this task.
bool overtakes(const Task& task, const WorkerState& worker) {
  return !worker.priorities.empty() && worker.priorities.begin()->first < task.priority() && can_exceed_window(worker);
}

// Whether the worker stores each input. With `may_fetch`, an input that no worker with a GPU stores also counts.
bool has_inputs_for_gpu(const Task& task, const WorkerState& worker, bool may_fetch) {
  const auto has_gpu = [](const WorkerState* replica) { return replica->profile.capacity.gpus > 0; };
  return std::ranges::all_of(task.inputs(), [&](const Task* input) {
    if (input->state != TaskState::stored || worker.stored.contains(input->id)) return true;
    const auto& replicas = input->extra->replicas;
    return may_fetch && replicas.size() <= max_compared_replicas && std::ranges::none_of(replicas, has_gpu);
  });
}

}  // namespace

Dispatcher::Dispatcher(PassBudget& budget, WorkerSet& workers, const WaitTable& waits, ReadyPools& pools,
                       MemoryPolicy& memory, const SaveQueue& saves, Assignments& assignments,
                       TaskTransitions& transitions, DisconnectCleanup& cleanup, UnschedulableWatch& unschedulable,
                       GangReservation& reservation, GangPlacer& gang_placer)
    : budget_{budget},
      workers_{workers},
      waits_{waits},
      pools_{pools},
      memory_{memory},
      saves_{saves},
      assignments_{assignments},
      transitions_{transitions},
      cleanup_{cleanup},
      unschedulable_{unschedulable},
      reservation_{reservation},
      gang_placer_{gang_placer} {}

void Dispatcher::place_ready_tasks() {
  for (const WorkerState* worker : workers_.take_changed()) pools_.on_worker_changed(*worker);
  reservation_.review();
  // Tasks with special needs have fewer workers to choose from than plain tasks, so they choose first.
  for (Pool* pool : pools_.take_due()) {
    if (!workers_.has_capable(*pool->needs, std::max(1U, pool->needs->gang))) {
      unschedulable_.on_unschedulable(*pool);
      continue;
    }
    pool->unschedulable.reset();
    if (pool->needs->gang != 0)
      gang_placer_.place(*pool);
    else
      place_constrained(*pool);
  }
  place_plain();
}

void Dispatcher::place_plain() {
  Pool& pool = pools_.plain();
  if (workers_.empty() && !pool.ready.empty()) return unschedulable_.on_unschedulable(pool);
  pool.unschedulable.reset();
  pool.throttled = false;

  bool nested_only = false;
  WorkerState* run_worker = nullptr;  // The worker that gets the current run of tiny tasks.
  std::int64_t run_left = 0;
  while (Task* task = pool.ready.top(nested_only)) {
    if (!budget_.take_placement()) return;
    if (!is_still_ready(*task)) continue;
    const bool nested = task->level >= level::nested;
    if (is_throttled(*task)) {
      nested_only = pool.throttled = true;
      if (nested) return;
      budget_.refund_placement();
      continue;
    }
    WorkerState* worker = worker_with_inputs(*task);
    if (worker == nullptr && run_left > 0 && run_worker->room() > 0 && workers_.takes(*run_worker, *task)) {
      --run_left;
      worker = run_worker;
    }
    if (worker == nullptr) {
      worker = next_worker_with_room(nested);
      if (worker != nullptr && worker->room() >= wide_window) {
        const std::size_t share = pool.ready.size() / std::max<std::size_t>(1, workers_.count(WorkerList::with_room));
        run_worker = worker;
        run_left = static_cast<std::int64_t>(share) - 1;
      }
    }
    if (worker == nullptr) worker = worker_to_overtake(*task);
    if (worker != nullptr) {
      assignments_.assign(*task, *worker);
    } else if (nested) {
      return;
    } else {
      nested_only = true;
      // A root task that no worker takes is not charged, or it could use up every pass ahead of the nested tasks.
      budget_.refund_placement();
    }
  }
}

// Places the tasks of a pool that needs more than a slot on any worker.
void Dispatcher::place_constrained(Pool& pool) {
  pool.throttled = false;
  while (!pool.ready.empty()) {
    const std::size_t wanted =
        min_candidates + candidates_per_task * std::min(pool.ready.size(), budget_.placements_left());
    const std::vector<WorkerState*> candidates = pool.candidates.draw(wanted, *pool.needs, workers_);
    if (candidates.empty()) return;
    if (place_among(candidates, pool) && !pool.throttled && !pool.ready.empty()) continue;
    // These workers have not all refused, so they stay candidates.
    for (const WorkerState* worker : candidates) pool.candidates.add(*worker);
    return pools_.mark_due(pool);
  }
}

// Returns false if the pass runs out of placements before each candidate has taken all that it can.
bool Dispatcher::place_among(const std::vector<WorkerState*>& candidates, Pool& pool) {
  const ResourceSet& needs = *pool.needs;
  // A task that is queued behind others while some worker idles would only be recalled, unless it is pinned.
  const bool pinned = needs.workers.size() == 1;
  const bool may_queue = pinned || workers_.count(WorkerList::idle) + workers_.count(WorkerList::idle_for_nested) == 0;
  const auto can_take = [&](const WorkerState& worker, const Task& task) {
    if (needs.cpus == 0) return !worker.suspended && (pinned || workers_.takes_nested(worker));
    if (needs.reserves() && !reservation_.admits(worker, task)) return false;
    if (workers_.takes(worker, task) && can_queue_for_gpu(task, worker)) return true;
    return workers_.takes(worker, task) && needs.fit(worker.profile.capacity, worker.reserved) &&
           (worker.idle() > 0 || (may_queue && (worker.room() > 0 || overtakes(task, worker))));
  };
  // Orders a heap so that the least occupied worker is on top.
  const auto busier = [&](const WorkerState* a, const WorkerState* b) {
    const auto rank = [&](const WorkerState* w) {
      return std::tuple{needs.gpus * w->reserved.gpus, needs.cpus == 0 ? 0 : -w->idle(), w->assigned_count,
                        w->stored_bytes, w->id};
    };
    return rank(a) > rank(b);
  };

  for (const bool nested_only : {false, true}) {
    std::vector<WorkerState*> heap = candidates;
    std::make_heap(heap.begin(), heap.end(), busier);
    while (!heap.empty()) {
      Task* task = pool.ready.top(nested_only);
      if (task == nullptr) return true;
      if (!is_still_ready(*task)) {
        if (budget_.take_placement()) continue;
        return false;
      }
      if (is_throttled(*task)) {
        pool.throttled = true;
        break;
      }
      WorkerState* local = worker_with_inputs(*task);
      if (local != nullptr && needs.allow(local->profile.name) && can_take(*local, *task)) {
        if (!budget_.take_placement()) return false;
        assignments_.assign(*task, *local, pinned);
        continue;
      }
      std::pop_heap(heap.begin(), heap.end(), busier);
      if (!can_take(*heap.back(), *task)) {
        pool.candidates.note_refusal(*task);
        heap.pop_back();
        continue;
      }
      if (!budget_.take_placement()) return false;
      assignments_.assign(*task, *heap.back(), pinned);
      std::push_heap(heap.begin(), heap.end(), busier);
    }
  }
  return true;
}

// Since the task became ready, its client may have gone or an input may have been lost. The task then leaves its pool.
bool Dispatcher::is_still_ready(Task& task) {
  if (cleanup_.cancel_if_orphaned(task)) return false;
  if (task.has_all_inputs()) return true;
  transitions_.requeue(task);
  return false;
}

bool Dispatcher::is_throttled(const Task& task) {
  return (task.is_durable() && saves_.is_lagging()) || memory_.throttles(task);
}

// Returns the worker that stores most bytes of the task's inputs, if it is idle or those bytes are costly to move.
WorkerState* Dispatcher::worker_with_inputs(const Task& task) const {
  if (task.was_returned || task.input_count == 0) return nullptr;
  absl::flat_hash_map<const WorkerState*, std::uint64_t> local_bytes;
  WorkerState* best = nullptr;
  const auto rank = [&](const WorkerState* worker) { return std::pair{local_bytes[worker], worker->room()}; };
  for (const Task* input : task.inputs()) {
    if (input->state != TaskState::stored || input->extra->replicas.size() > max_compared_replicas) continue;
    for (WorkerState* worker : input->extra->replicas) {
      if (!workers_.takes(*worker, task) || !can_exceed_window(*worker)) continue;
      local_bytes[worker] += input->extra->size;
      if (best == nullptr || rank(worker) > rank(best)) best = worker;
    }
  }
  return best != nullptr && (best->idle() > 0 || local_bytes[best] >= min_costly_input_bytes) ? best : nullptr;
}

// Idle workers come first. Among those, a nested task prefers the workers that cannot take a root task.
WorkerState* Dispatcher::next_worker_with_room(bool nested) {
  WorkerState* worker = nested ? workers_.next<WorkerList::idle_for_nested>() : nullptr;
  if (worker == nullptr) worker = workers_.next<WorkerList::idle>();
  if (worker == nullptr) worker = workers_.next<WorkerList::with_room>();
  if (worker == nullptr && nested) worker = workers_.next<WorkerList::with_room_for_nested>();
  return worker;
}

// A worker runs its queue in order of priority, so a task can go to a full worker that has a task of lower priority.
WorkerState* Dispatcher::worker_to_overtake(const Task& task) {
  constexpr std::size_t max_checked = 32;
  if (!assignments_.has_task_below(task.priority())) return nullptr;
  for (std::size_t i = 0; i < std::min(max_checked, workers_.count(WorkerList::usable)); ++i) {
    WorkerState* worker = workers_.next<WorkerList::usable>();
    if (workers_.takes(*worker, task) && overtakes(task, *worker)) return worker;
  }
  return nullptr;
}

// A worker queues tasks for its one GPU, which saves each task a round trip, and returns any task that waits for long.
// Behind a long task it keeps only the next task, whose inputs it fetches and uploads meanwhile.
bool Dispatcher::can_queue_for_gpu(const Task& task, const WorkerState& worker) const {
  constexpr std::uint32_t max_gpu_queue = 64;
  const ResourceSet& needs = task.needs();
  if (needs.gpus != 1 || worker.profile.capacity.gpus != 1 || needs.memory != 0 || !needs.resources.empty() ||
      worker.gang_slots != 0 || needs.cpus > worker.profile.capacity.cpus || worker.room() <= 0 ||
      worker.reserved.gpus == 0 || worker.reserved.gpus >= max_gpu_queue)
    return false;
  const bool would_be_next = worker.reserved.gpus == 1;
  if (!task.was_returned) return has_inputs_for_gpu(task, worker, would_be_next);

  // A task that has been returned may be returned again, so sending it must be cheap.
  if (!would_be_next || task.payload.size() >= min_costly_input_bytes || !has_inputs_for_gpu(task, worker, false))
    return false;
  // The task that has the GPU may be waiting for this very task. The search for deadlocks would not see that cycle if
  // this task were queued on the worker.
  for (const Task& other : worker.assigned) {
    if (other.assignment.reserving && other.needs().gpus > 0) return !waits_.contains(other.id);
  }
  return false;
}

}  // namespace weft::detail::scheduler
