#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "scheduler/core/cache/task_keys.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/settings.hpp"

namespace weft::detail::scheduler {

/// Brings large results from the checkpoint to the peers that ask for them. The results pass through the scheduler's
/// memory, so only a bounded amount is in flight. A popular result is loaded for one worker, and spreads from there.
class LoadQueue {
 public:
  LoadQueue(const CoreSettings& settings, const Time& now, PassBudget& budget, CheckpointRequests& checkpoint_requests,
            const PeerTable& peers, Outbox& outbox, const TaskGraph& graph, const TaskKeys& keys);

  void request(const Peer& receiver, TaskId id);
  /// Starts as many loads as the limits allow. The receivers take turns.
  void start_loads();
  void on_loaded(const CheckpointRequests::Load& load, Value value);
  /// Has the receiver told what has become of the task.
  void on_load_failed(const CheckpointRequests::Load& load);
  /// Call this when a worker reports a replica of a value that was only in the checkpoint.
  void on_first_replica(TaskId id) { first_replica_deadlines_.erase(id); }
  /// Call this when the receiver has taken all its results. A finished load counts against the limits until then.
  void on_results_taken(PeerId receiver);
  void remove_receiver(PeerId id);

 private:
  struct Receiver {
    std::deque<TaskId> wanted;
    std::uint64_t charged_bytes = 0;
    std::uint64_t finished_bytes = 0;  ///< The part of `charged_bytes` that the store has answered.
  };

  void start_loads(Peer& peer, Receiver& receiver);
  /// Returns the load's receiver, or null if that has gone.
  Peer* finish(const CheckpointRequests::Load& load);
  void refund_finished(Receiver& receiver);

  const CoreSettings& settings_;
  const Time& now_;
  PassBudget& budget_;
  CheckpointRequests& checkpoint_requests_;
  const PeerTable& peers_;
  Outbox& outbox_;
  const TaskGraph& graph_;
  const TaskKeys& keys_;

  std::map<PeerId, Receiver> receivers_;
  std::deque<PeerId> turns_;  ///< The receivers that want more loads.
  std::uint64_t charged_bytes_ = 0;
  /// For each value on its way to a first worker, the time until which other receivers wait for that worker's replica.
  std::map<TaskId, Time> first_replica_deadlines_;
};

}  // namespace weft::detail::scheduler
