#pragma once

#include <vector>

#include "scheduler/core/cache/save_queue.hpp"
#include "scheduler/core/diagnosis/unschedulable_watch.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/graph/memory_policy.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/backfill.hpp"
#include "scheduler/core/placement/gang_placer.hpp"
#include "scheduler/core/placement/gang_reservation.hpp"
#include "scheduler/core/placement/gpu_lending.hpp"
#include "scheduler/core/placement/worker_deadlines.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Chooses a worker for each ready task, within the placements that one pass allows.
class Dispatcher {
 public:
  Dispatcher(PassBudget& budget, WorkerSet& workers, const ExpectedWorkers& expected, ReadyPools& pools,
             MemoryPolicy& memory, const SaveQueue& saves, Assignments& assignments, NeededTasks& needed,
             TaskTransitions& transitions, DisconnectCleanup& cleanup, UnschedulableWatch& unschedulable,
             WorkerDeadlines& deadlines, Backfill& backfill, GpuLending& lending, GangReservation& reservation,
             GangPlacer& gang_placer);

  void place_ready_tasks();

 private:
  void place_plain();
  void place_constrained(Pool& pool);
  void place_needed();
  void place_roots_on_saturated();
  [[nodiscard]] bool place_among(const std::vector<WorkerState*>& candidates, Pool& pool);
  [[nodiscard]] bool has_room(const WorkerState& worker, const Task& task, bool may_queue) const;
  [[nodiscard]] bool has_worker_without_actors(const Task& task) const;
  [[nodiscard]] bool must_not_queue(const WorkerState& worker, const Task& task) const;
  [[nodiscard]] bool try_to_place(Task& task, Pool& pool, WorkerState& worker, bool may_queue);

  [[nodiscard]] bool is_still_ready(Task& task);
  [[nodiscard]] bool is_throttled(const Task& task);
  [[nodiscard]] Task* find_unthrottled(Pool& pool, const Task& first, bool nested_only);
  [[nodiscard]] WorkerState* worker_for_reader(const Task& part) const;
  [[nodiscard]] WorkerState* worker_with_inputs(const Task& task) const;
  [[nodiscard]] WorkerState* worker_of_parent(const Task& task) const;
  [[nodiscard]] WorkerState* next_worker_with_room(bool nested);
  [[nodiscard]] WorkerState* worker_to_overtake(const Task& task);
  [[nodiscard]] bool can_queue_for_gpu(const Task& task, const WorkerState& worker) const;

  PassBudget& budget_;
  WorkerSet& workers_;
  const ExpectedWorkers& expected_;
  ReadyPools& pools_;
  MemoryPolicy& memory_;
  const SaveQueue& saves_;
  Assignments& assignments_;
  NeededTasks& needed_;
  TaskTransitions& transitions_;
  DisconnectCleanup& cleanup_;
  UnschedulableWatch& unschedulable_;
  WorkerDeadlines& deadlines_;
  Backfill& backfill_;
  GpuLending& lending_;
  GangReservation& reservation_;
  GangPlacer& gang_placer_;
};

}  // namespace weft::detail::scheduler
