#pragma once

#include <map>
#include <vector>

#include "common/containers/id_table.hpp"
#include "common/containers/slab.hpp"
#include "scheduler/core/graph/compact_results.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Owns the records of tasks and functions, and counts the references to each task. A task whose count rises from zero
/// or falls to zero is queued for review. Only a review or `compact` destroys a record, so pointers to tasks last
/// through an event.
///
/// A client may hold millions of finished tasks that it will never mention again, except to release them. Those are
/// kept in CompactResults, and any lookup turns one back into a full record.
class TaskGraph {
 public:
  TaskGraph() = default;
  TaskGraph(const TaskGraph&) = delete;
  TaskGraph& operator=(const TaskGraph&) = delete;
  ~TaskGraph();

  /// Makes a released task that its submitter holds. The id must be new.
  Task& create(TaskId id, FunctionId function_id);
  void destroy(Task& task);

  /// Returns null if the task is unknown or has been forgotten.
  [[nodiscard]] Task* find(TaskId id) const {
    Task* task = tasks_.find(id);
    return task != nullptr || compact_.size() == 0 ? task : expand(id);
  }
  [[nodiscard]] Task& at(TaskId id) const { return *find(id); }
  /// Returns null unless the task is on this peer. Late reports about other tasks are normal.
  [[nodiscard]] Task* find_on(const Peer& peer, TaskId id) const {
    Task* task = find(id);
    return task != nullptr && peer.worker && task->worker() == peer.worker.get() ? task : nullptr;
  }
  /// The full records, among which are all pending tasks.
  [[nodiscard]] const IdTable<Task>& tasks() const { return tasks_; }
  [[nodiscard]] const CompactResults& compact_results() const { return compact_; }
  [[nodiscard]] std::size_t size() const { return tasks_.size() + compact_.size(); }
  /// As IdTable::some_from, for all tasks.
  [[nodiscard]] std::vector<Task*> some_from(TaskId first, std::size_t limit) const;
  /// Destroys the task's full record if a compact one will do. The task's holder must have been sent the outcome, and
  /// no event may be under way.
  void compact(Task& task);
  /// Returns the function's record, which is made on first use.
  [[nodiscard]] FunctionRecord& function(FunctionId id);
  [[nodiscard]] const std::map<FunctionId, FunctionRecord>& functions() const { return functions_; }

  void retain(Task& task) {
    if (task.ref_count++ == 0) queue_review(task);
  }
  void release(Task& task) {
    if (--task.ref_count == 0) queue_review(task);
  }
  /// Records that the peer holds the task's future once more.
  void add_hold(Peer& peer, Task& task);
  /// Drops one of the peer's holds on the task, if it has any.
  void drop_hold(Peer& peer, Task& task);
  void drop_submitter_hold(Task& task);
  /// Drops the `count` holds that a departed peer had made on the task with `add_hold`.
  void drop_holds(PeerId peer, Task& task, std::uint32_t count);
  /// Records the futures inside the task's new value, and retains their tasks. Resets the recorded size of the value.
  void pin_contents(Task& task, TaskIds futures);
  void unpin_contents(Task& task);

  void queue_review(Task& task) {
    if (task.review_queued) return;
    task.review_queued = true;
    review_queue_.push_back(&task);
  }
  [[nodiscard]] bool has_reviews() const { return !review_queue_.empty(); }
  /// Takes the most recently queued task. The queue must not be empty.
  [[nodiscard]] Task& pop_review() {
    Task& task = *review_queue_.back();
    review_queue_.pop_back();
    task.review_queued = false;
    return task;
  }

 private:
  Task& make_record(TaskId id, FunctionRecord& function) const;
  [[nodiscard]] Task* expand(TaskId id) const;

  // A lookup may move a task from one form to the other, which changes nothing that the graph means.
  mutable Slab<Task> slab_;
  mutable IdTable<Task> tasks_;
  mutable CompactResults compact_;
  std::map<FunctionId, FunctionRecord> functions_;
  FunctionRecord* last_function_ = nullptr;  ///< Saves the lookup in a run of tasks with the same function.
  std::vector<Task*> review_queue_;
};

}  // namespace weft::detail::scheduler
