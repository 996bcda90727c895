#pragma once

#include <map>

#include "common/containers/slab.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// Owns a worker's local tasks, their links to parents and inputs, and the statistics of their functions. It keeps
/// records and makes no decisions.
class TaskTable {
 public:
  explicit TaskTable(const Context& context) : context_{context} {}
  TaskTable(const TaskTable&) = delete;
  TaskTable& operator=(const TaskTable&) = delete;
  ~TaskTable();

  /// Null unless the task is on this worker.
  [[nodiscard]] LocalTask* find(TaskId id) const {
    const FutureState* future = context_.futures.find(id);
    return future != nullptr ? task_of(*future) : nullptr;
  }

  /// Counts the call as the parent's next child, and returns its path. A child's id differs from one try of its parent
  /// to the next, but its path does not.
  [[nodiscard]] static TaskPath next_child_path(LocalTask& parent, const client::Call& call);
  /// Adds an unreported task without a parent. The caller gets a reference to its future.
  [[nodiscard]] LocalTask& add_unreported(client::Call&& call, TaskPath path);
  /// Adds an unreported child. The caller gets a reference to the child's future.
  [[nodiscard]] LocalTask& add_child(LocalTask& parent, client::Call&& call, TaskPath path, std::uint8_t child_level);
  /// Adds a task that the scheduler has assigned.
  [[nodiscard]] LocalTask& add_assigned(TaskSpec& spec);

  /// Subscribes the task to a future. `task.watchers` must have the capacity for another entry, or be empty.
  void watch(LocalTask& task, FutureState& input, bool needs_value = true);
  /// Ends all of the task's subscriptions.
  static void stop_watching(LocalTask& task);
  /// The tasks that have stopped waiting, and whose next step has been deferred.
  [[nodiscard]] List<LocalTask>& unblocked() { return unblocked_; }
  [[nodiscard]] bool has_unblocked() const { return !unblocked_.empty(); }

  void mark_running(LocalTask& task) {
    task.stage = LocalTask::Stage::running;
    --unstarted_;
    ++started_;
  }
  /// An actor's first step has ended, or its last is about to begin.
  void mark_serving(LocalTask& actor) {
    actor.stage = LocalTask::Stage::serving;
    --started_;
  }
  void mark_unstarted(LocalTask& actor) {
    actor.stage = LocalTask::Stage::blocked;
    ++unstarted_;
  }

  /// Also ends the task's subscriptions, takes it out of its list, and leaves its children without a parent.
  void mark_finished(LocalTask& task) {
    --(task.stage <= LocalTask::Stage::ready ? unstarted_ : started_);
    task.stage = LocalTask::Stage::finished;
    task.move_to(nullptr);
    for (InputWatcher& input : task.watchers) client::FutureTable::unwatch(input.watcher);
    while (LocalTask* child = task.children.pop_front()) child->parent = nullptr;
  }
  /// Frees a finished task and releases what it refers to. The task's own future is left to the caller.
  void destroy(LocalTask& task);

  /// The tasks that the scheduler does not know, oldest first, so that a task's parent and inputs precede it.
  [[nodiscard]] const List<LocalTask, Unreported>& unreported() const { return unreported_; }
  void mark_reported(LocalTask& task) { unreported_.erase(task); }

  [[nodiscard]] std::size_t unstarted_count() const { return unstarted_; }
  /// The number of tasks that are running or forwarding.
  [[nodiscard]] std::size_t started_count() const { return started_; }
  [[nodiscard]] std::size_t planned_count() const { return planned_; }
  [[nodiscard]] std::map<FunctionId, FunctionStats>& function_stats() { return stats_; }

  /// Visits every future of the worker, including those of unreported tasks, which the FutureTable cannot list.
  template <class Visit>
  void for_each_future(Visit visit) const {
    context_.futures.for_each(visit);
    for (const LocalTask& task : unreported_) visit(*task.future);
  }
  void check_invariants() const;

 private:
  [[nodiscard]] LocalTask& create(FutureState& future, FunctionId id, const Function* function);
  [[nodiscard]] FunctionStats& find_stats(FunctionId id, const Function* function);

  const Context& context_;
  Slab<LocalTask> slab_;
  std::map<FunctionId, FunctionStats> stats_;
  FunctionStats* last_stats_ = nullptr;  // Saves the lookup in a run of tasks of one function.
  List<LocalTask, Unreported> unreported_;
  List<LocalTask> unblocked_;
  std::size_t unstarted_ = 0;
  std::size_t started_ = 0;
  std::size_t planned_ = 0;
};

[[nodiscard]] inline FunctionId function_id(const client::Call& call) {
  return call.function != nullptr ? call.function->id : FunctionId::scatter;
}

}  // namespace weft::detail::worker
