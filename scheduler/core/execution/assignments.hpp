#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/execution/gang_table.hpp"
#include "scheduler/core/execution/needed_tasks.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/crash_log.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/plan_events.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// An input smaller than this costs less to move than to wait for.
inline constexpr std::uint64_t min_costly_input_bytes = std::uint64_t{64} << 10;

/// Puts tasks on workers and takes them off again, and accounts for what they occupy there. The callers choose the
/// workers, except that a task's first dependent is sent right behind it.
class Assignments {
 public:
  Assignments(const Time& now, PlanEvents& plan_events, Outbox& outbox, WorkerSet& workers, const CrashLog& crashes,
              TaskGraph& graph, WaitTable& waits, TaskStates& states, ReplicaManager& replicas, GangTable& gangs,
              NeededTasks& needed);

  /// Sends the task to the worker, followed by the chain of dependents that can follow it there.
  void assign(Task& task, WorkerState& worker, TaskSpec::Place place = TaskSpec::Place::anywhere);
  /// Sends only this task. The caller must update the worker in the WorkerSet.
  void send(Task& task, WorkerState& worker, TaskSpec::Place place);
  /// Records that the task is on the worker, without sending it.
  void add(Task& task, WorkerState& worker);
  /// Records that the task has left its worker. The caller chooses the task's next state.
  void remove(Task& task);
  /// Frees the GPUs, memory and resources of a task that stays on its worker.
  static void unreserve(Task& task);
  /// Asks the task's worker to return it, unless it has started.
  void withdraw(Task& task);

  /// Returns the worker that runs all unfinished inputs of a waiting task, if the task should be sent there now. This
  /// lets a chain of tasks run without a round trip for each link.
  [[nodiscard]] WorkerState* worker_to_follow(const Task& task) const;
  [[nodiscard]] bool has_task_below(std::int32_t priority) const {
    return !priorities_.empty() && priorities_.begin()->first < priority;
  }

  void on_value_lost() { value_was_lost_ = true; }
  /// Takes back the unstarted tasks that have reserved something and lost an input since the last call. Recomputing
  /// that input may need the very resources that such a task has reserved.
  void recall_for_lost_inputs();

 private:
  void send_inputs(const Task& task, const WorkerState& worker, Orders& orders);

  const Time& now_;
  PlanEvents& plan_events_;
  Outbox& outbox_;
  WorkerSet& workers_;
  const CrashLog& crashes_;
  TaskGraph& graph_;
  WaitTable& waits_;
  TaskStates& states_;
  ReplicaManager& replicas_;
  GangTable& gangs_;
  NeededTasks& needed_;

  std::map<std::int32_t, std::size_t> priorities_;  ///< How many tasks on all workers have each priority.
  std::set<TaskId> reserving_with_inputs_;          ///< Tasks with inputs that reserve something or are in a gang.
  bool value_was_lost_ = false;
};

}  // namespace weft::detail::scheduler
