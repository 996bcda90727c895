#pragma once

#include <map>
#include <optional>
#include <set>

#include "scheduler/core/data/lineage.hpp"
#include "scheduler/core/data/payload_store.hpp"
#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/pass_budget.hpp"

namespace weft::detail::scheduler {

/// Keeps the values safe that have no lineage, and keeps up the replicas that the user has asked for. A value is safe
/// with a second replica or with a *backup*: a copy in the PayloadStore, from which it is sent to a worker again.
class ReplicaRepair {
 public:
  ReplicaRepair(PassBudget& budget, Outbox& outbox, const WorkerSet& workers, TaskGraph& graph, TaskStates& states,
                ReplicaManager& replicas, PayloadStore& payloads, Lineage& lineage);

  /// Orders `count` replicas of a stored value, and remembers to restore them. Returns as ReplicaManager::replicate
  /// does.
  bool replicate(Task& task, std::size_t count);
  /// Orders what would make a stored value safe without its lineage. Returns true once it is as safe as it can get.
  [[nodiscard]] bool protect(Task& task);
  /// Orders a backup of a stored value, unless too many are under way. Returns false if backups cannot be made.
  bool back_up(Task& task);
  /// `upload` is null if the upload has failed.
  void on_uploaded(TaskId id, Result* upload);

  /// Call this when the task may have fewer replicas than it should.
  void watch(const Task& task);
  /// Has the next passes look at every watched value. Call this in each tick, and when a worker has joined.
  void restart_sweep();
  void continue_sweep();

 private:
  [[nodiscard]] bool repair(Task& task);

  PassBudget& budget_;
  Outbox& outbox_;
  const WorkerSet& workers_;
  TaskGraph& graph_;
  TaskStates& states_;
  ReplicaManager& replicas_;
  PayloadStore& payloads_;
  Lineage& lineage_;
  std::set<TaskId> watched_;
  TaskIds fresh_;                            ///< Watched values that have yet to be looked at for the first time.
  std::optional<TaskId> sweep_next_;         ///< Where the sweep continues. Unset between sweeps.
  std::map<TaskId, std::uint64_t> uploads_;  ///< The sizes of the backups that are on their way.
  std::uint64_t upload_bytes_ = 0;
};

}  // namespace weft::detail::scheduler
