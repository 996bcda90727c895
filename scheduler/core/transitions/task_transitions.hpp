#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/cache/save_queue.hpp"
#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/data/drainer.hpp"
#include "scheduler/core/data/lineage.hpp"
#include "scheduler/core/data/payload_store.hpp"
#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/data/replica_repair.hpp"
#include "scheduler/core/data/small_results.hpp"
#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/execution/early_results.hpp"
#include "scheduler/core/execution/gang_table.hpp"
#include "scheduler/core/execution/needed_tasks.hpp"
#include "scheduler/core/execution/priority_inheritance.hpp"
#include "scheduler/core/graph/detached_tasks.hpp"
#include "scheduler/core/graph/failure_log.hpp"
#include "scheduler/core/graph/families.hpp"
#include "scheduler/core/graph/memory_policy.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/gang.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/shared_state/actor_table.hpp"
#include "scheduler/core/shared_state/primitive_table.hpp"
#include "scheduler/core/shared_state/taken_items.hpp"
#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

/// Decides each task's next state, from submission until the task is forgotten, and tells every lower component that
/// the change concerns. A feature that must react when a task finishes, fails or is forgotten is called from here.
class TaskTransitions {
 public:
  TaskTransitions(const Time& now, PassBudget& budget, PlanEvents& plan_events, Outbox& outbox, TaskGraph& graph,
                  Families& families, WaitTable& waits, MemoryPolicy& memory, TaskStates& states,
                  DetachedTasks& detached, FailureLog& failures, Drainer& drainer, Lineage& lineage,
                  PayloadStore& payloads, ReplicaRepair& repair, SmallResults& small_results, TaskKeys& keys,
                  CallTable& calls, SaveQueue& saves, GangTable& gangs, Assignments& assignments,
                  EarlyResults& early_results, PriorityInheritance& inheritance, NeededTasks& needed,
                  ActorTable& actors, PrimitiveTable& primitives, TakenItems& taken, ValueTransitions& values);

  /// Moves a waiting task on as far as it can go: to its call, to its missing inputs, to its gang, to a pool or to a
  /// worker. Unless the task is a `first_of`, no input may list it as a dependent yet.
  void evaluate(Task& task);
  /// Makes the task wait again, for another try.
  void requeue(Task& task);

  /// Ends the task with a small value. `reporter` is the worker that reported the value, if any.
  void finish_with_value(Task& task, Value value, TaskIds futures, const WorkerState* reporter = nullptr);
  /// Ends the task with a large value that stays on the worker.
  void finish_on_worker(Task& task, std::uint64_t size, TaskIds futures, WorkerState& worker);
  /// Ends every waiter of a call with the same small value.
  void finish_call_with_value(Key key, const Value& value, const TaskIds& futures);
  /// Ends every waiter of a call with a large value that is in the checkpoint.
  void finish_call_in_checkpoint(Key key, std::uint64_t size);

  /// Fails the task, its gang and its dependents.
  void fail(Task& task, const FailurePtr& failure, const WorkerState* reporter = nullptr);
  /// Counts nested tasks that have failed without the scheduler knowing of them.
  void count_unreported_failures(std::uint64_t count) { failures_.count_unreported(count); }
  /// Fails a pending task and its descendants. Does nothing to a task that has ended.
  void cancel(Task& task, const FailurePtr& failure);
  void cancel_descendants(Task& task);
  /// The failure that the descendants of a stopped task get.
  [[nodiscard]] static FailurePtr ancestor_stopped(const Task& ancestor);

  /// Brings the task in line with its reference counts: frees or forgets it if it has no references, and recomputes it
  /// if it has references and no value. The task may be destroyed.
  void review(Task& task);

  /// The dependents that have yet to learn that an input has ended, because a pass ran out of steps.
  struct DeferredDependents {
    Task::Dependents dependents;
    std::size_t next;    ///< The index of the first dependent that is left.
    FailurePtr failure;  ///< Null if the input has a value.
    bool was_needed;     ///< Whether the input was a needed task.
  };
  [[nodiscard]] const std::vector<DeferredDependents>& deferred() const { return deferred_; }
  /// Continues with the most recently deferred dependents. There must be some.
  void continue_deferred();

 private:
  void wait_for_call(Task& task);
  [[nodiscard]] bool waits_for_actor(Task& task);
  void leave_actor_table(Task& task);
  void destroy_actor(Task& task);
  void recover_member(Task& member);
  [[nodiscard]] bool try_to_decide(Task& first_of);
  void finish_join_later(Task& join);
  void expect_reader(Task& value, Task& reader);

  void finish(Task& task, TaskState state, const WorkerState* reporter);
  static void stop_waiting_for_inputs(Task& task);
  void on_stored(Task& task);
  void wake_dependents(Task::Dependents& dependents, std::size_t next, const FailurePtr& failure, bool was_needed,
                       std::vector<Task*>& to_fail);

  void fail_each(std::vector<Task*> to_fail, const FailurePtr& failure);
  static void fail_gang(Gang& gang, const FailurePtr& failure, std::vector<Task*>& to_fail);
  void fail_descendants(const std::vector<Task*>& descendants, const Task& ancestor);

  void free_unreferenced(Task& task);
  void recompute(Task& task);
  void forget(Task& task);

  const Time& now_;
  PassBudget& budget_;
  PlanEvents& plan_events_;
  Outbox& outbox_;
  TaskGraph& graph_;
  Families& families_;
  WaitTable& waits_;
  MemoryPolicy& memory_;
  TaskStates& states_;
  DetachedTasks& detached_;
  FailureLog& failures_;
  Drainer& drainer_;
  Lineage& lineage_;
  PayloadStore& payloads_;
  ReplicaRepair& repair_;
  SmallResults& small_results_;
  TaskKeys& keys_;
  CallTable& calls_;
  SaveQueue& saves_;
  GangTable& gangs_;
  Assignments& assignments_;
  EarlyResults& early_results_;
  PriorityInheritance& inheritance_;
  NeededTasks& needed_;
  ActorTable& actors_;
  PrimitiveTable& primitives_;
  TakenItems& taken_;
  ValueTransitions& values_;

  std::vector<DeferredDependents> deferred_;
};

}  // namespace weft::detail::scheduler
