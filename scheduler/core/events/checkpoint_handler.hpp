#pragma once

#include <optional>

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/cache/load_queue.hpp"
#include "scheduler/core/cache/save_queue.hpp"
#include "scheduler/core/data/small_results.hpp"
#include "scheduler/core/execution/needed_tasks.hpp"
#include "scheduler/core/execution/priority_inheritance.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/transitions/backlog.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"
#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

/// Handles the checkpoint store's answers that change the states of tasks, and starts the cache's work in each pass.
class CheckpointHandler {
 public:
  CheckpointHandler(PassBudget& budget, const TaskGraph& graph, const SmallResults& small_results, CallTable& calls,
                    SaveQueue& saves, LoadQueue& loads, PriorityInheritance& inheritance, NeededTasks& needed,
                    ValueTransitions& values, TaskTransitions& transitions, Backlog& backlog);

  void on_lookup(Key key, const std::optional<CheckpointHit>& hit);
  void on_load_failed(const CheckpointRequests::Load& load);
  /// Finds new runners for abandoned calls, and starts saves and loads.
  void run_pass();

 private:
  void start_runner(Key key);

  PassBudget& budget_;
  const TaskGraph& graph_;
  const SmallResults& small_results_;
  CallTable& calls_;
  SaveQueue& saves_;
  LoadQueue& loads_;
  PriorityInheritance& inheritance_;
  NeededTasks& needed_;
  ValueTransitions& values_;
  TaskTransitions& transitions_;
  Backlog& backlog_;
};

}  // namespace weft::detail::scheduler
