#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/records/gang.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Reserves workers for the first gang that cannot start, as Slurm's backfill scheduler does for a large job. Tasks
/// that would take what the gang needs are kept off those workers, because otherwise the gang could wait for ever.
class GangReservation {
 public:
  GangReservation(const Time& now, PassBudget& budget, const PeerTable& peers, const TaskGraph& graph,
                  const WaitTable& waits, ReadyPools& pools)
      : now_{now}, budget_{budget}, peers_{peers}, graph_{graph}, waits_{waits}, pools_{pools} {}

  /// Whether the worker could take a member with these needs now.
  [[nodiscard]] static bool has_room_for_member(const WorkerState& worker, const ResourceSet& needs);

  /// Reserves some of the capable workers for the gang, unless a gang of equal or higher priority has the reservation.
  void reserve(const Gang& gang, std::vector<WorkerState*> capable);
  /// Ends the reservation if it is this gang's.
  void on_gang_starting(const Gang& gang);
  /// Ends a reservation that has become pointless, or decides whether it admits nested tasks. Call this in each pass.
  void review();
  /// Whether the task may take resources of the worker.
  [[nodiscard]] bool admits(const WorkerState& worker, const Task& task) const;

 private:
  struct Reservation {
    TaskId leader{};
    std::int32_t priority = 0;
    std::vector<PeerId> workers{};  ///< Empty if there is no reservation.
    Time since{};                   ///< When the reservation was made, or when it last timed out.
    Time next_review{};
    bool admits_nested = false;
  };

  void clear();

  const Time& now_;
  PassBudget& budget_;
  const PeerTable& peers_;
  const TaskGraph& graph_;
  const WaitTable& waits_;
  ReadyPools& pools_;

  Reservation current_;
};

}  // namespace weft::detail::scheduler
