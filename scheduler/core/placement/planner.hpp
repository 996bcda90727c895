#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <utility>

#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/plan_events.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"

namespace weft::detail::scheduler {

/// Sends short tasks to workers before their inputs exist, and has the workers push those inputs to each other. That
/// takes the scheduler off the critical path of a graph.
///
/// It plans in waves. A wave is the waiting tasks whose missing inputs are all on workers, in the order of their
/// submission. Each worker gets a share of the wave by its slots, as a run of tasks that have inputs in common, and
/// where possible the run whose inputs it computes itself.
///
/// A plan needs no undoing. A planned task is assigned like any other, and its worker also asks the scheduler for each
/// input. So an input that is stolen, lost or never pushed still arrives, only later.
class Planner {
 public:
  Planner(PassBudget& budget, PlanEvents& events, Outbox& outbox, WorkerSet& workers, const TaskGraph& graph,
          const ReadyPools& pools, Assignments& assignments, DisconnectCleanup& cleanup);

  /// Plans as far as the workers' windows and the pass's budget allow. Call it after ready tasks have been placed.
  void plan();

 private:
  void collect_candidates();
  void consider(Task* task);
  [[nodiscard]] bool is_outranked(const Task& task) const;
  void begin_wave();
  [[nodiscard]] bool continue_wave();
  [[nodiscard]] bool has_share_left(const WorkerState& worker) const;
  [[nodiscard]] WorkerState* choose_worker(const Task& task);
  void assign(Task& task, WorkerState& worker);

  PassBudget& budget_;
  PlanEvents& events_;
  Outbox& outbox_;
  WorkerSet& workers_;
  const TaskGraph& graph_;
  const ReadyPools& pools_;
  Assignments& assignments_;
  DisconnectCleanup& cleanup_;

  std::deque<TaskId> candidates_;    // For the waves to come.
  std::size_t dependents_left_ = 0;  // How many more may be looked at in this pass.

  // The current wave.
  TaskIds wave_;
  std::size_t next_ = 0;                                    // The position in `wave_` of the next task to place.
  TaskId previous_{};                                       // The task that was placed last.
  absl::flat_hash_map<PeerId, std::size_t> placed_;         // How many tasks each worker has been given.
  absl::flat_hash_set<std::pair<TaskId, PeerId>> ordered_;  // The pushes that have been ordered, with their receivers.
};

}  // namespace weft::detail::scheduler
