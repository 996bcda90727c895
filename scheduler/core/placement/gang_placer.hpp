#pragma once

#include <vector>

#include "scheduler/core/execution/assignments.hpp"
#include "scheduler/core/execution/gang_table.hpp"
#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/gang_reservation.hpp"
#include "scheduler/core/placement/gpu_lending.hpp"
#include "scheduler/core/placement/worker_deadlines.hpp"
#include "scheduler/core/records/gang.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/transitions/disconnect_cleanup.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Finds workers for all members of a gang at once. A member needs no idle slot, because it goes to the front of its
/// worker's queue. So only other gangs, and tasks that reserve GPUs, memory or resources, can be in a gang's way.
class GangPlacer {
 public:
  GangPlacer(PassBudget& budget, WorkerSet& workers, ReadyPools& pools, GangTable& gangs, Assignments& assignments,
             TaskTransitions& transitions, DisconnectCleanup& cleanup, WorkerDeadlines& deadlines,
             GangReservation& reservation, const GpuLending& lending);

  /// Starts the pool's gangs in order. The first gang that does not fit asks for the reservation.
  void place(Pool& pool);

 private:
  [[nodiscard]] bool requeue_if_input_lost(Gang& gang);
  [[nodiscard]] static std::vector<WorkerState*> choose_workers(const Gang& gang, std::vector<WorkerState*> available);
  void start(Gang& gang, const std::vector<WorkerState*>& by_rank);

  PassBudget& budget_;
  WorkerSet& workers_;
  ReadyPools& pools_;
  GangTable& gangs_;
  Assignments& assignments_;
  TaskTransitions& transitions_;
  DisconnectCleanup& cleanup_;
  WorkerDeadlines& deadlines_;
  GangReservation& reservation_;
  const GpuLending& lending_;
};

}  // namespace weft::detail::scheduler
