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

/// Handles what peers report about moving values: fetches that failed, and uploads to the scheduler.
class TransferHandler {
 public:
  TransferHandler(const PeerTable& peers, Outbox& outbox, const TaskGraph& graph, Broadcasts& broadcasts,
                  RelayQueue& relays, ReplicaRepair& repair, SaveQueue& saves, LoadQueue& loads,
                  ValueTransitions& values);

  /// Finds another way to get the value to a peer that could not fetch it, or that has not been told where it is.
  void on_fetch_failure(Peer& sender, const FetchFailure& failure);
  /// Throws ProtocolError if the worker was not asked for the value.
  void on_upload(WorkerState& worker, Result& upload);
  /// Tells whatever waits for the uploads of a lost worker that they will not come.
  void fail_uploads(const WorkerState& worker);

 private:
  void deliver(PeerId receiver, TaskId id, Result* upload);

  const PeerTable& peers_;
  Outbox& outbox_;
  const TaskGraph& graph_;
  Broadcasts& broadcasts_;
  RelayQueue& relays_;
  ReplicaRepair& repair_;
  SaveQueue& saves_;
  LoadQueue& loads_;
  ValueTransitions& values_;
};

}  // namespace weft::detail::scheduler
