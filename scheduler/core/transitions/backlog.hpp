#pragma once

#include "scheduler/core/execution/needed_tasks.hpp"
#include "scheduler/core/execution/priority_inheritance.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Works through the queues in which components leave the effects of events that can reach any number of tasks. Each
/// pass takes a bounded number of steps, so that cancelling a graph of millions of tasks delays no heartbeat.
class Backlog {
 public:
  Backlog(PassBudget& budget, TaskGraph& graph, PriorityInheritance& inheritance, NeededTasks& needed,
          TaskTransitions& transitions, DisconnectCleanup& cleanup)
      : budget_{budget},
        graph_{graph},
        inheritance_{inheritance},
        needed_{needed},
        transitions_{transitions},
        cleanup_{cleanup} {}

  [[nodiscard]] bool empty() const {
    return !graph_.has_reviews() && transitions_.deferred().empty() && !inheritance_.has_work() &&
           !needed_.has_work() && !cleanup_.has_work();
  }
  /// Runs until the queues are empty or the budget is spent. It destroys tasks, so the caller
  /// must hold no pointer to a task that it has not retained.
  void run() {
    while (budget_.steps_left() > 0) {
      if (graph_.has_reviews()) {
        budget_.take_steps(1);
        transitions_.review(graph_.pop_review());
      } else if (!transitions_.deferred().empty()) {
        transitions_.continue_deferred();
      } else if (inheritance_.has_work()) {
        inheritance_.continue_raising();
      } else if (needed_.has_work()) {
        needed_.continue_following();
      } else if (cleanup_.has_work()) {
        cleanup_.continue_cleanup();
      } else {
        return;
      }
    }
  }

 private:
  PassBudget& budget_;
  TaskGraph& graph_;
  PriorityInheritance& inheritance_;
  NeededTasks& needed_;
  TaskTransitions& transitions_;
  DisconnectCleanup& cleanup_;
};

}  // namespace weft::detail::scheduler
