#pragma once

#include "scheduler/core/cache/load_queue.hpp"
#include "scheduler/core/cache/save_queue.hpp"
#include "scheduler/core/data/broadcasts.hpp"
#include "scheduler/core/data/relay_queue.hpp"
#include "scheduler/core/data/replica_repair.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/transitions/value_transitions.hpp"

namespace weft::detail::scheduler {

/// Handles what peers report about moving values: holds, fetches that failed, and uploads to the scheduler.
class TransferHandler {
 public:
  TransferHandler(const PeerTable& peers, Outbox& outbox, TaskGraph& graph, Broadcasts& broadcasts, RelayQueue& relays,
                  ReplicaRepair& repair, SaveQueue& saves, LoadQueue& loads, ValueTransitions& values);

  /// Makes the peer a holder of the task, and has it notified of an outcome that exists already.
  void on_hold(Peer& sender, TaskId id);
  /// Finds another way to get the value to a peer that could not fetch it, or that has not been told where it is.
  void on_fetch_failure(Peer& sender, const FetchFailure& failure);
  /// Throws ProtocolError if the worker was not asked for the value.
  void on_upload(WorkerState& worker, Result& upload);
  /// Tells whatever waits for the uploads of a lost worker that they will not come.
  void fail_uploads(const WorkerState& worker);

 private:
  /// Returns null, and tells the peer so, if the scheduler has forgotten the task.
  [[nodiscard]] Task* find_for(Peer& peer, TaskId id);
  void deliver(PeerId receiver, TaskId id, Result* upload);

  const PeerTable& peers_;
  Outbox& outbox_;
  TaskGraph& graph_;
  Broadcasts& broadcasts_;
  RelayQueue& relays_;
  ReplicaRepair& repair_;
  SaveQueue& saves_;
  LoadQueue& loads_;
  ValueTransitions& values_;
};

}  // namespace weft::detail::scheduler
