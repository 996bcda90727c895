#pragma once

#include "scheduler/core/data/drainer.hpp"
#include "scheduler/core/diagnosis/compute_times.hpp"
#include "scheduler/core/events/actor_handler.hpp"
#include "scheduler/core/events/submission_handler.hpp"
#include "scheduler/core/events/transfer_handler.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/execution/gang_table.hpp"
#include "scheduler/core/execution/needed_tasks.hpp"
#include "scheduler/core/execution/priority_inheritance.hpp"
#include "scheduler/core/graph/detached_tasks.hpp"
#include "scheduler/core/graph/families.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/crash_log.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/gpu_lending.hpp"
#include "scheduler/core/placement/work_stealer.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"
#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

/// Applies the rows of a client's or worker's report, in the order in which Report declares its lists. A row about an
/// unknown task, or about a task that is not on the sender, is late and is ignored.
class ReportHandler {
 public:
  ReportHandler(const Time& now, PassBudget& budget, Outbox& outbox, WorkerSet& workers, CrashLog& crashes,
                TaskGraph& graph, Families& families, WaitTable& waits, DetachedTasks& detached, Drainer& drainer,
                GangTable& gangs, Assignments& assignments, EarlyResults& early_results,
                PriorityInheritance& inheritance, NeededTasks& needed, ValueTransitions& values,
                TaskTransitions& transitions, ComputeTimes& compute_times, WorkStealer& stealer, GpuLending& lending,
                ActorTable& actors, ActorHandler& actor_events, PrimitiveHandler& primitives,
                SubmissionHandler& submissions, TransferHandler& transfers);

  /// Throws ProtocolError, after which the sender must be removed.
  void handle(Peer& sender, Report& report);
  /// Applies the results that EarlyResults has released.
  void apply_early_results();

 private:
  void on_forwarding(Task& task);
  void on_unresponsive(Task& task);
  void on_cancel(const StopRequest& request);
  void on_member_failure(Task& member, const FailurePtr& failure);
  void on_result(Peer& sender, Result& result);
  void apply_result(WorkerState& worker, Task* task, Result& result);
  void on_returned(Task& task, bool failed);
  void on_wait(Task& task, TaskWait& wait);
  void update_wait_of_actor(const Task& call);
  void on_needed(Task& task);
  void on_counts_and_load(WorkerState& worker, const Report& report);

  const Time& now_;
  PassBudget& budget_;
  Outbox& outbox_;
  WorkerSet& workers_;
  CrashLog& crashes_;
  TaskGraph& graph_;
  Families& families_;
  WaitTable& waits_;
  DetachedTasks& detached_;
  Drainer& drainer_;
  GangTable& gangs_;
  Assignments& assignments_;
  EarlyResults& early_results_;
  PriorityInheritance& inheritance_;
  NeededTasks& needed_;
  ValueTransitions& values_;
  TaskTransitions& transitions_;
  ComputeTimes& compute_times_;
  WorkStealer& stealer_;
  GpuLending& lending_;
  ActorTable& actors_;
  ActorHandler& actor_events_;
  PrimitiveHandler& primitives_;
  SubmissionHandler& submissions_;
  TransferHandler& transfers_;
};

}  // namespace weft::detail::scheduler
