#pragma once

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/cache/load_queue.hpp"
#include "scheduler/core/data/broadcasts.hpp"
#include "scheduler/core/data/drainer.hpp"
#include "scheduler/core/data/lineage.hpp"
#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/data/replica_repair.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// The transitions of a finished task whose large value moves between workers, the scheduler and the checkpoint, or is
/// lost. A lost value only makes its task released: the task's next review decides whether to recompute it.
class ValueTransitions {
 public:
  ValueTransitions(Outbox& outbox, TaskGraph& graph, TaskStates& states, Broadcasts& broadcasts,
                   ReplicaManager& replicas, Drainer& drainer, Lineage& lineage, ReplicaRepair& repair,
                   CallTable& calls, LoadQueue& loads, Assignments& assignments);

  /// Handles a worker's report that it now stores the value too.
  void add_replica(WorkerState& worker, TaskId id);
  /// Handles the loss of the worker's replica, which may be the last.
  void remove_replica(Task& task, WorkerState& worker);
  /// Frees the replicas of a stored value that has no references.
  void free_replicas(Task& task);
  /// Keeps a stored value in the scheduler instead of on the draining worker that has uploaded it.
  void evacuate(Task& task, Value value);
  /// Handles a value that could not be loaded from the checkpoint.
  void on_checkpoint_damaged(Task& task);

 private:
  void drop_replicas(Task& task);
  void leave_workers(Task& task);

  Outbox& outbox_;
  TaskGraph& graph_;
  TaskStates& states_;
  Broadcasts& broadcasts_;
  ReplicaManager& replicas_;
  Drainer& drainer_;
  Lineage& lineage_;
  ReplicaRepair& repair_;
  CallTable& calls_;
  LoadQueue& loads_;
  Assignments& assignments_;
};

}  // namespace weft::detail::scheduler
