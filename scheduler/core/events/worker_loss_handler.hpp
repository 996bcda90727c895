#pragma once

#include <utility>
#include <vector>

#include "scheduler/core/data/drainer.hpp"
#include "scheduler/core/events/actor_handler.hpp"
#include "scheduler/core/events/primitive_handler.hpp"
#include "scheduler/core/events/transfer_handler.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/graph/families.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/crash_log.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/work_stealer.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"
#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

/// Handles a worker that has gone. It charges the exit to the tasks or values that caused it, removes the worker's
/// replicas, and requeues the worker's tasks. Tasks that would only lose the next worker in the same way are failed.
class WorkerLossHandler {
 public:
  WorkerLossHandler(const Time& now, WorkerSet& workers, CrashLog& crashes, const TaskGraph& graph, Families& families,
                    const WaitTable& waits, ReadyPools& pools, TaskStates& states, Drainer& drainer,
                    Assignments& assignments, ValueTransitions& values, TaskTransitions& transitions,
                    WorkStealer& stealer, const ActorTable& actors, ActorHandler& actor_events,
                    PrimitiveHandler& primitives, TransferHandler& transfers);

  /// Stops sending tasks to a worker whose connection is gone, until it is known how the worker exited.
  void suspend(WorkerState& worker);
  /// Afterwards, nothing points to the worker's state, and the caller can remove the peer.
  void on_exit(WorkerState& worker, const WorkerExit& worker_exit);

 private:
  using TaskFailures = std::vector<std::pair<Task*, FailurePtr>>;
  /// The tasks that were pending on the lost worker.
  struct InterruptedTasks {
    std::vector<Task*> to_requeue;
    std::vector<Task*> too_long;  ///< These take longer than a worker lives.
  };

  [[nodiscard]] TaskFailures charge_for_memory(const WorkerState& worker, const WorkerExit& worker_exit);
  void fail_consumers(WorkerState& worker, const WorkerExit& worker_exit);
  [[nodiscard]] InterruptedTasks remove_tasks(WorkerState& worker);
  [[nodiscard]] bool made_no_progress(const Task& task, const WorkerState& worker) const;
  void requeue(std::vector<Task*> tasks);

  const Time& now_;
  WorkerSet& workers_;
  CrashLog& crashes_;
  const TaskGraph& graph_;
  Families& families_;
  const WaitTable& waits_;
  ReadyPools& pools_;
  TaskStates& states_;
  Drainer& drainer_;
  Assignments& assignments_;
  ValueTransitions& values_;
  TaskTransitions& transitions_;
  WorkStealer& stealer_;
  const ActorTable& actors_;
  ActorHandler& actor_events_;
  PrimitiveHandler& primitives_;
  TransferHandler& transfers_;
};

}  // namespace weft::detail::scheduler
