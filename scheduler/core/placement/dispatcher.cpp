#include "scheduler/core/placement/dispatcher.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

#include "scheduler/core/placement/critical_path.hpp"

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
// At most this many tasks are on one GPU at a time, whether they share it or are queued for it.
constexpr std::uint32_t max_tasks_per_gpu = 64;
// In one pass, this many needed tasks may fail to find a saturated worker, each among this many.
constexpr std::size_t max_unplaced_needed = 32;
constexpr std::size_t max_saturated_checked = 32;

bool can_queue_more(const WorkerState& worker) {
  return worker.assigned_count < max_tasks_per_slot * worker.profile.capacity.cpus && !worker.has_unsent_arguments();
}

bool can_exceed_window(const WorkerState& worker) { return can_queue_more(worker) && !worker.load.saturated; }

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

Dispatcher::Dispatcher(PassBudget& budget, WorkerSet& workers, const ExpectedWorkers& expected, ReadyPools& pools,
                       MemoryPolicy& memory, const SaveQueue& saves, Assignments& assignments, NeededTasks& needed,
                       TaskTransitions& transitions, DisconnectCleanup& cleanup, UnschedulableWatch& unschedulable,
                       WorkerDeadlines& deadlines, Backfill& backfill, GpuLending& lending,
                       GangReservation& reservation, GangPlacer& gang_placer)
    : budget_{budget},
      workers_{workers},
      expected_{expected},
      pools_{pools},
      memory_{memory},
      saves_{saves},
      assignments_{assignments},
      needed_{needed},
      transitions_{transitions},
      cleanup_{cleanup},
      unschedulable_{unschedulable},
      deadlines_{deadlines},
      backfill_{backfill},
      lending_{lending},
      reservation_{reservation},
      gang_placer_{gang_placer} {}

void Dispatcher::place_ready_tasks() {
  for (const WorkerState* worker : workers_.take_changed()) pools_.on_worker_changed(*worker);
  reservation_.review();
  deadlines_.begin_pass();
  backfill_.begin_pass();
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
  const bool had_critical = pools_.has_critical();
  place_plain();
  lending_.find_borrowers();
  place_needed();
  place_roots_on_saturated();
  if (had_critical && !pools_.has_critical()) budget_.request_pass();  // Tasks may be queued again.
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
    if (is_throttled(*task)) {
      pool.throttled = true;
      const bool is_root = task->level < level::nested;
      task = find_unthrottled(pool, *task, nested_only);
      if (task == nullptr) {
        budget_.refund_placement();
        if (!is_root) return;
        nested_only = true;
        continue;
      }
    }
    const bool nested = task->level >= level::nested;
    WorkerState* worker = worker_with_inputs(*task);
    if (worker == nullptr && task->is_runner()) worker = worker_of_parent(*task);
    if (worker == nullptr && run_left > 0 && run_worker->room() > 0 && workers_.takes(*run_worker, *task)) {
      --run_left;
      worker = run_worker;
    }
    if (worker == nullptr) {
      worker = next_worker_with_room(nested);
      if (worker != nullptr && must_not_queue(*worker, *task)) worker = nullptr;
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
  const bool may_queue =
      needs.workers.size() == 1 || workers_.count(WorkerList::idle) + workers_.count(WorkerList::idle_for_nested) == 0;
  // Orders a heap so that the least occupied worker is on top.
  const auto busier = [&](const WorkerState* a, const WorkerState* b) {
    const auto rank = [&](const WorkerState* w) {
      return std::tuple{needs.gpus * w->reserved.gpus,
                        needs.gpus * w->reserved.gpu_memory,
                        needs.is_actor ? w->profile.capacity.gpus : 0,  // It would keep a costly job from ending.
                        needs.is_actor ? w->actor_count : 0,
                        needs.cpus == 0 ? 0 : -w->idle(),
                        w->assigned_count,
                        w->stored_bytes,
                        w->id};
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
        task = find_unthrottled(pool, *task, false);
        if (task == nullptr) break;
      }
      if (task->in_size_class && !workers_.has_capable(task->needs(), 1)) {
        pools_.move_to_exact_pool(*task);
        budget_.request_pass();
        continue;
      }
      if (!budget_.take_placement()) return false;
      if (WorkerState* worker = worker_for_reader(*task)) {
        assignments_.assign(*task, *worker);
        continue;
      }
      WorkerState* local = worker_with_inputs(*task);
      if (local != nullptr && needs.allow(local->profile.name) && try_to_place(*task, pool, *local, may_queue))
        continue;
      std::pop_heap(heap.begin(), heap.end(), busier);
      if (!try_to_place(*task, pool, *heap.back(), may_queue)) {
        budget_.refund_placement();
        pool.candidates.note_refusal(*task);
        heap.pop_back();
        continue;
      }
      std::push_heap(heap.begin(), heap.end(), busier);
    }
  }
  return true;
}

bool Dispatcher::has_room(const WorkerState& worker, const Task& task, bool may_queue) const {
  const ResourceSet& needs = task.needs();
  if (worker.has_unsent_arguments()) return false;
  if (needs.cpus == 0)
    return !worker.suspended && !worker.replacing && (needs.workers.size() == 1 || workers_.takes_nested(worker));
  if (needs.avoids_actors && worker.actor_count != 0 && has_worker_without_actors(task)) return false;
  // An actor is built without a slot.
  if (needs.is_actor) return worker.is_usable() && needs.fit(worker.profile.capacity, worker.reserved);
  if (!workers_.takes(worker, task)) return false;
  if (can_queue_for_gpu(task, worker)) return true;
  if (!needs.fit(worker.profile.capacity, worker.reserved)) return false;
  // A task that shares a GPU with others runs without a slot if none is free.
  if (needs.shares_gpu() && needs.cpus == 1 && worker.reserved.gpu_memory != 0)
    return !worker.is_congested() && std::ranges::count_if(worker.reserving, [](const Task* each) {
                                       return each->needs().gpus != 0;
                                     }) < max_tasks_per_gpu;
  if (worker.idle() > 0) return true;
  return may_queue && ((worker.room() > 0 && !must_not_queue(worker, task)) || overtakes(task, worker));
}

bool Dispatcher::has_worker_without_actors(const Task& task) const {
  const ResourceSet& needs = task.needs();
  return expected_.is_starting(needs) || std::ranges::any_of(workers_.by_name(), [&](const auto& entry) {
           const WorkerState& worker = *entry.second;
           return worker.actor_count == 0 && worker.is_usable() && needs.allow(entry.first) &&
                  needs.fit(worker.profile.capacity, worker.reserved) && deadlines_.allows(worker, task);
         });
}

// While critical tasks are ready, no task that could be critical is queued behind a long task. The next one then starts
// on whichever worker is free first.
bool Dispatcher::must_not_queue(const WorkerState& worker, const Task& task) const {
  if (!pools_.has_critical() || task.level > level::critical || task.needs().reserves() || worker.idle() > 0)
    return false;
  const Task* last = worker.assigned.back();
  return last != nullptr && last->estimate() >= min_long_task;
}

bool Dispatcher::try_to_place(Task& task, Pool& pool, WorkerState& worker, bool may_queue) {
  const ResourceSet& needs = task.needs();
  if (!has_room(worker, task, may_queue) || !deadlines_.allows(worker, task)) return false;
  Backfill::Verdict verdict = Backfill::Verdict::free;
  if (needs.reserves())
    verdict = reservation_.admits(worker, task) ? backfill_.check(worker, task, pool) : Backfill::Verdict::refused;
  if (verdict == Backfill::Verdict::refused) return false;
  deadlines_.on_placed(worker, task);
  assignments_.assign(task, worker, needs.workers.size() == 1 ? TaskSpec::Place::pinned : TaskSpec::Place::anywhere);
  task.assignment.backfilled = verdict == Backfill::Verdict::short_enough;
  pool.waiting_since.reset();
  return true;
}

// A saturated worker has no window, so the needed tasks that no other worker has taken are sent there regardless.
void Dispatcher::place_needed() {
  if (workers_.count(WorkerList::saturated) == 0) return;
  for (std::size_t unplaced = 0; unplaced < std::min(needed_.ready_count(), max_unplaced_needed);) {
    Task* task = needed_.next_ready();
    if (task == nullptr || !budget_.take_placement()) return;
    if (!task->in_gang() && !is_still_ready(*task)) continue;
    const ResourceSet& needs = task->needs();
    const bool may_start = !task->in_gang() && !task->is_actor() && !(task->is_durable() && saves_.is_lagging());
    WorkerState* chosen = nullptr;
    for (std::size_t left = may_start ? std::min(workers_.count(WorkerList::saturated), max_saturated_checked) : 0;
         left > 0 && chosen == nullptr; --left) {
      WorkerState* worker = workers_.next<WorkerList::saturated>();
      const bool fits = needs.allow(worker->profile.name) && needs.fit(worker->profile.capacity, worker->reserved);
      if (fits && !worker->has_unsent_arguments() && deadlines_.allows(*worker, *task)) chosen = worker;
    }
    if (chosen != nullptr) {
      assignments_.assign(*task, *chosen, TaskSpec::Place::pinned);
    } else {
      budget_.refund_placement();
      ++unplaced;
    }
  }
}

// A saturated worker that has idled for a while takes roots again, one for each idle slot.
void Dispatcher::place_roots_on_saturated() {
  for (std::size_t left = std::min(workers_.count(WorkerList::saturated), max_saturated_checked); left > 0; --left) {
    Task* root = pools_.plain().ready.first_root();
    if (root == nullptr) return;
    WorkerState& worker = *workers_.next<WorkerList::saturated>();
    const bool is_idle = worker.load.idle_window_end > worker.sent && !worker.load.full;
    if (is_idle && WorkerSet::takes_roots(worker) && is_still_ready(*root) && !is_throttled(*root))
      assignments_.assign(*root, worker);
  }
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

// Returns a task that need not wait behind the pool's throttled first task, or null. Each task is skipped only once.
Task* Dispatcher::find_unthrottled(Pool& pool, const Task& first, bool nested_only) {
  while (Task* task = pool.ready.first_unskipped(nested_only)) {
    if (!budget_.take_step()) {
      budget_.request_pass();
      break;
    }
    if (task == &first || is_throttled(*task))
      pool.ready.skip(*task);
    else if (is_still_ready(*task))
      return task;
  }
  return nullptr;
}

// A shared part goes to a worker that can run its reader, since another may not even have the memory for it. Returns
// null for any other task, or if any worker would do.
WorkerState* Dispatcher::worker_for_reader(const Task& part) const {
  if (!part.extra || policy_of(part.extra->reader_policy).needs.plain()) return nullptr;
  const ResourceSet& needs = part.extra->reader_policy->needs;
  WorkerState* best = nullptr;
  for (const auto& [name, worker] : workers_.by_name()) {
    const bool suits = worker->is_usable() && needs.allow(name) && needs.fit(worker->profile.capacity, {});
    if (suits && (best == nullptr || worker->assigned_count < best->assigned_count)) best = worker;
  }
  return best;
}

// Returns the worker that stores most bytes of the task's inputs, if it is idle or those bytes are costly to move.
WorkerState* Dispatcher::worker_with_inputs(const Task& task) const {
  if (task.was_returned || task.input_count == 0) return nullptr;
  absl::flat_hash_map<const WorkerState*, std::uint64_t> local_bytes;
  WorkerState* best = nullptr;
  const auto rank = [&](const WorkerState* worker) { return std::pair{local_bytes[worker], worker->room()}; };
  // A shared part of the arguments is bound for every worker, so it does not count.
  for (const Task* input : task.own_inputs()) {
    if (input->state != TaskState::stored || input->extra->replicas.size() > max_compared_replicas) continue;
    for (WorkerState* worker : input->extra->replicas) {
      if (!workers_.takes(*worker, task) || !can_exceed_window(*worker)) continue;
      local_bytes[worker] += input->extra->size;
      if (best == nullptr || rank(worker) > rank(best)) best = worker;
    }
  }
  return best != nullptr && (best->idle() > 0 || local_bytes[best] >= min_costly_input_bytes) ? best : nullptr;
}

// A durable child has come here only to be looked up. It goes back like a child that never left, past the window and
// to a saturated worker too, since it can then run on its parent's thread. A child that may have a large result does
// not, because only tasks that are still here can be held back for a slow checkpoint.
WorkerState* Dispatcher::worker_of_parent(const Task& task) const {
  WorkerState* worker = task.parent() != nullptr ? task.parent()->worker() : nullptr;
  const bool has_small_results = task.function->finished != 0 && task.function->mean_stored_bytes == 0;
  if (worker == nullptr || task.was_returned || !has_small_results) return nullptr;
  return workers_.takes(*worker, task) && !worker->load.full && can_queue_more(*worker) ? worker : nullptr;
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
  const ResourceSet& needs = task.needs();
  if (needs.gpus != 1 || worker.profile.capacity.gpus != 1 || needs.memory != 0 || !needs.resources.empty() ||
      worker.gang_slots != 0 || needs.cpus > worker.profile.capacity.cpus || worker.room() <= 0 ||
      worker.reserved.gpus == 0 || worker.reserved.gpus >= max_tasks_per_gpu || needs.shares_gpu() ||
      worker.reserved.gpu_memory != 0)
    return false;
  // A waiting task may hold the GPU for long, and may be waiting for this very task. Such tasks are left to GpuLending.
  if (task.has_gpu_parent() || lending_.has_waiting_holder(worker)) return false;
  const auto is_actor_with_gpu = [](const Task* holder) { return holder->is_actor() && holder->needs().gpus != 0; };
  if (worker.actor_count != 0 && std::ranges::any_of(worker.reserving, is_actor_with_gpu)) return false;
  const bool would_be_next = worker.reserved.gpus == 1;
  if (!task.was_returned) return has_inputs_for_gpu(task, worker, would_be_next);

  // A task that has been returned may be returned again, so sending it must be cheap.
  return would_be_next && task.payload.size() < min_costly_input_bytes && has_inputs_for_gpu(task, worker, false);
}

}  // namespace weft::detail::scheduler
