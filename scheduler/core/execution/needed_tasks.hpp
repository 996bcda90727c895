#pragma once

#include <set>

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/records/pass_budget.hpp"

namespace weft::detail::scheduler {

/// Follows each reported wait to the one task that it lacks next, and marks that task as *needed*. A worker whose
/// threads mostly wait starts few tasks other than those, so marking one at a time keeps its threads few without a
/// deadlock.
class NeededTasks {
 public:
  NeededTasks(PassBudget& budget, Outbox& outbox, const TaskGraph& graph, const CallTable& calls)
      : budget_{budget}, outbox_{outbox}, graph_{graph}, calls_{calls} {}

  /// Marks the task, unless it is marked already.
  void need(Task& task);
  /// Call this when a needed task has changed its state, or may lack another task than before.
  void follow(const Task& task) { to_follow_.push_back(task.id); }
  /// Call this when a needed task has ended, and `follow` for each of its dependents that is needed.
  void on_ended(const Task& task) { ready_.erase(task.id); }
  /// Call this when a needed task is sent to a worker.
  void on_sent(const Task& task, Orders& orders);

  [[nodiscard]] bool has_work() const { return !to_follow_.empty(); }
  void continue_following();

  /// Returns each needed task that is ready in turn, or null if there is none.
  [[nodiscard]] Task* next_ready();
  [[nodiscard]] std::size_t ready_count() const { return ready_.size(); }

 private:
  void need_first_missing(std::span<Task* const> tasks, std::size_t start);

  PassBudget& budget_;
  Outbox& outbox_;
  const TaskGraph& graph_;
  const CallTable& calls_;
  TaskIds to_follow_;
  std::set<TaskId> ready_;  ///< Some of these tasks may have left their pools.
  TaskId last_ready_{};
};

}  // namespace weft::detail::scheduler
