#pragma once

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Raises a task that a running task waits for to the level of a nested task, and with it everything that it waits for
/// in turn. Such tasks go even to workers that start no new root tasks.
class PriorityInheritance {
 public:
  PriorityInheritance(PassBudget& budget, const TaskGraph& graph, TaskStates& states, const CallTable& calls)
      : budget_{budget}, graph_{graph}, states_{states}, calls_{calls} {}

  /// Starts at once, and leaves what exceeds the budget to `continue_raising`.
  void raise(const Task& awaited) {
    to_raise_.push_back(awaited.id);
    continue_raising();
  }
  [[nodiscard]] bool has_work() const { return !to_raise_.empty(); }
  void continue_raising();

 private:
  PassBudget& budget_;
  const TaskGraph& graph_;
  TaskStates& states_;
  const CallTable& calls_;

  TaskIds to_raise_;
};

}  // namespace weft::detail::scheduler
