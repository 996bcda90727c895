#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Collects the orders and notifications for each peer, and lists the peers that have any.
class Outbox {
 public:
  explicit Outbox(const PeerTable& peers) : peers_{peers} {}

  /// Call this once for each new peer.
  void open(Peer& peer) { peer.outgoing.batch = ++last_batch_; }

  /// Returns the peer's next batch of orders, for the caller to add to.
  Orders& to(Peer& peer) {
    if (!std::exchange(peer.outgoing.dirty, true)) recipients_.push_back(peer.id);
    return peer.outgoing.orders;
  }
  Orders& to(WorkerState& worker) { return to(*worker.peer); }
  /// Has the peer sent whatever outcome the task has when the peer's next batch is made.
  void notify(Peer& peer, TaskId id) {
    to(peer);
    peer.outgoing.notifications.push_back(id);
  }
  /// Notifies every holder of the task. `reporter` is the worker that reported the outcome, if any.
  void notify_holders(const Task& task, const WorkerState* reporter);
  /// Sends a warning to every client and to the scheduler's own log.
  void warn(const std::string& text);

  [[nodiscard]] bool has_recipients() const { return !recipients_.empty(); }
  [[nodiscard]] std::vector<PeerId> take_recipients() { return std::exchange(recipients_, {}); }
  [[nodiscard]] std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }
  [[nodiscard]] static bool has_notifications(const Peer& peer) { return !peer.outgoing.notifications.empty(); }
  /// Returns the task of the peer's oldest notification. There must be one.
  [[nodiscard]] static TaskId pop_notification(Peer& peer) {
    std::deque<TaskId>& notifications = peer.outgoing.notifications;
    const TaskId id = notifications.front();
    notifications.pop_front();
    return id;
  }
  /// Returns the peer's batch, which the caller sends and clears, or null if the batch is empty.
  [[nodiscard]] Orders* finish_batch(Peer& peer);

 private:
  const PeerTable& peers_;

  std::vector<PeerId> recipients_;
  std::vector<std::string> warnings_;
  std::uint64_t last_batch_ = 0;
};

}  // namespace weft::detail::scheduler
