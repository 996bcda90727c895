#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/records/peer.hpp"

namespace weft::detail::scheduler {

/// Asks the worker to send a value to the scheduler. `receiver` is the peer that the value is for, checkpoint_peer, or
/// PeerId::none if the scheduler is to keep the value.
inline void request_upload(Outbox& outbox, WorkerState& worker, TaskId id, PeerId receiver) {
  worker.uploads_owed.push_back({id, receiver});
  outbox.to(worker).uploads.push_back(worker.uploads_owed.back());
}

/// Delivers values through the scheduler to peers that cannot fetch them from a worker. A relayed value passes through
/// the scheduler's memory, so each receiver gets only a few at a time.
class RelayQueue {
 public:
  RelayQueue(const PeerTable& peers, Outbox& outbox, const TaskGraph& graph, ReplicaManager& replicas)
      : peers_{peers}, outbox_{outbox}, graph_{graph}, replicas_{replicas} {}

  void request(Peer& receiver, TaskId id);
  /// Starts the receiver's next relays. Call this only when the receiver can take another batch of orders.
  void start(Peer& receiver);
  /// Passes an uploaded value on. `value` is null if the upload failed, and then the receiver is notified again.
  void finish(PeerId receiver, TaskId id, Result* value);
  void remove_receiver(PeerId id) { receivers_.erase(id); }

 private:
  struct Receiver {
    std::deque<TaskId> wanted;
    std::uint32_t uploads_in_flight = 0;
  };

  const PeerTable& peers_;
  Outbox& outbox_;
  const TaskGraph& graph_;
  ReplicaManager& replicas_;

  std::map<PeerId, Receiver> receivers_;
};

}  // namespace weft::detail::scheduler
