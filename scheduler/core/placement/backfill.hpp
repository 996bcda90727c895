#pragma once

#include <map>
#include <optional>
#include <vector>

#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/placement/gang_reservation.hpp"
#include "scheduler/core/placement/worker_deadlines.hpp"

namespace weft::detail::scheduler {

/// Keeps a task that needs much memory, a GPU or a resource from being overtaken for ever by smaller ones. When a
/// smaller task is about to take what it lacks, that worker is reserved for it. As in Slurm's backfill scheduler, other
/// tasks still start there if they leave enough, or are expected to end before the reservation's task could start.
class Backfill {
 public:
  enum class Verdict : std::uint8_t {
    free,          ///< The task delays no other.
    short_enough,  ///< The task takes what another lacks, but is expected to give it back in time.
    refused,
  };

  Backfill(const Time& now, WorkerSet& workers, const WaitTable& waits, ReadyPools& pools, WorkerDeadlines& deadlines,
           const GangReservation& gang_reservation)
      : now_{now},
        workers_{workers},
        waits_{waits},
        pools_{pools},
        deadlines_{deadlines},
        gang_reservation_{gang_reservation} {}

  /// Ends the reservations of the pools that have placed a task. Call this in each pass, before the pools are taken.
  void begin_pass();
  /// Has the reserved workers offered again, since verdicts change with time.
  void tick();
  /// Whether a task of this pool may reserve what it needs on the worker.
  [[nodiscard]] Verdict check(const WorkerState& worker, const Task& task, Pool& pool);

 private:
  /// The workers that are reserved for the first tasks of one pool.
  struct Reservation {
    Time since;  ///< The pool's `waiting_since`.
    std::vector<PeerId> workers{};
  };

  [[nodiscard]] const std::vector<Pool*>& reserving_pools();
  [[nodiscard]] bool outranks(const Pool& other, const Pool& pool, const Task& task) const;
  [[nodiscard]] bool reserve(const Pool& pool, const WorkerState& worker);
  [[nodiscard]] Verdict check_against(const Task& first, const WorkerState& worker, const Task& task) const;
  void offer(const Reservation& reservation);

  const Time& now_;
  WorkerSet& workers_;
  const WaitTable& waits_;
  ReadyPools& pools_;
  WorkerDeadlines& deadlines_;
  const GangReservation& gang_reservation_;
  std::map<ResourceSet, Reservation> reservations_;    ///< By the needs of the pool.
  std::optional<std::vector<Pool*>> reserving_pools_;  ///< Found on first use in each pass.
};

}  // namespace weft::detail::scheduler
