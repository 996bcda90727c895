#pragma once

#include <vector>

#include "scheduler/core/data/broadcasts.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Tracks which workers store each value, chooses the replica that a peer reads, and orders more replicas. It never
/// changes a task's state: ValueTransitions does that when the first replica comes or the last one goes.
class ReplicaManager {
 public:
  ReplicaManager(const PeerTable& peers, Outbox& outbox, WorkerSet& workers, Broadcasts& broadcasts)
      : peers_{peers}, outbox_{outbox}, workers_{workers}, broadcasts_{broadcasts} {}

  /// Records that the worker stores the value. Returns false if that was known.
  static bool add(Task& task, WorkerState& worker);
  /// Records that the worker no longer stores the value. Returns true if that was the last replica.
  [[nodiscard]] static bool remove(Task& task, WorkerState& worker);
  /// Tells every worker that stores the value, or is fetching a replica of it, to drop it.
  void drop_all(Task& task);
  /// Orders replicas of a stored value until `count` usable workers have one. Returns true once they do, or once every
  /// usable worker does.
  bool replicate(Task& task, std::size_t count);
  [[nodiscard]] static std::size_t count_on_usable_workers(const Task& task);

  /// Returns the workers that store the value in turn, so that a popular value spreads from all of them.
  [[nodiscard]] WorkerState& next_source(const Task& task);
  /// Returns the task's outcome for a peer that holds its future: the failure, the value, or where the value is.
  [[nodiscard]] Result result_for_holder(const Task& task, const Peer& holder);
  /// Returns the task's outcome for a worker that is about to read the value.
  [[nodiscard]] Result result_for_reader(const Task& task, const WorkerState& reader);

 private:
  [[nodiscard]] Result result_of(const Task& task);
  [[nodiscard]] std::vector<WorkerState*> choose_targets(const Task& task, std::size_t count);

  const PeerTable& peers_;
  Outbox& outbox_;
  WorkerSet& workers_;
  Broadcasts& broadcasts_;

  std::size_t source_turn_ = 0;
};

}  // namespace weft::detail::scheduler
