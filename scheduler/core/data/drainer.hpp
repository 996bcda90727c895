#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>

#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/data/replica_repair.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Moves the values of draining workers to safety, a bounded number in each pass. A value is replicated to a usable
/// worker or, if there is none, evacuated to the scheduler's memory.
class Drainer {
 public:
  Drainer(const CoreSettings& settings, PassBudget& budget, const PeerTable& peers, Outbox& outbox, WorkerSet& workers,
          const TaskGraph& graph, ReplicaManager& replicas, ReplicaRepair& repair);

  /// Tells the worker to take no more root tasks, and starts to move its values.
  void drain(WorkerState& worker);
  /// Gives a worker that must be replaced no more tasks, and tells it to exit once its values are safe. If no other
  /// worker can take them, they are backed up.
  void hand_over(WorkerState& worker);
  /// Starts another sweep over the values of each draining worker whose last sweep has ended.
  void restart_sweeps();
  void continue_sweeps();
  /// Whether the worker is draining and can now exit without any loss.
  [[nodiscard]] bool is_drained(const WorkerState& worker);
  /// Whether a draining worker would never finish: it has no deadline, and its tasks only wait, while no worker may
  /// take the ready ones. It should exit, so that it is replaced. Its values are safe, and its tasks will start again.
  [[nodiscard]] bool is_stalled(const WorkerState& worker, const WaitTable& waits, Time now);
  void remove_worker(PeerId id) {
    cursors_.erase(id);
    handing_over_.erase(id);
  }

  void on_evacuated(const Task& task) { evacuated_bytes_ += task.extra->size; }
  void on_evacuated_value_freed(const Task& task) { evacuated_bytes_ -= task.extra->size; }

 private:
  /// Positions in a worker's `stored` set, which is read as a ring.
  struct Cursor {
    TaskId last_swept{};
    std::size_t left_to_sweep = 0;
    TaskId last_found_safe{};
    bool is_stuck = false;  ///< A value of a worker that hands over can be neither replicated nor backed up.
  };

  void begin_sweep(const WorkerState& worker);
  void move_values(WorkerState& worker, Cursor& cursor, std::size_t count);
  [[nodiscard]] bool are_values_safe(const WorkerState& worker);
  [[nodiscard]] bool finish_hand_over(WorkerState& worker);

  const CoreSettings& settings_;
  PassBudget& budget_;
  const PeerTable& peers_;
  Outbox& outbox_;
  WorkerSet& workers_;
  const TaskGraph& graph_;
  ReplicaManager& replicas_;
  ReplicaRepair& repair_;

  std::map<PeerId, Cursor> cursors_;
  std::deque<PeerId> sweeping_;  ///< The workers with a sweep in progress, which take turns.
  std::set<PeerId> handing_over_;
  std::uint64_t evacuated_bytes_ = 0;
};

}  // namespace weft::detail::scheduler
