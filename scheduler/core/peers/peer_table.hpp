#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <set>

#include "scheduler/core/records/peer.hpp"

namespace weft::detail::scheduler {

/// Owns the records of the connected clients and workers, and gives out their ids.
class PeerTable {
 public:
  Peer& add_client();
  WorkerState& add_worker(WorkerProfile profile, Time now);
  /// Destroys the peer's records, so nothing may point to them any more.
  void remove(PeerId id);

  /// Returns null if the peer has gone.
  [[nodiscard]] Peer* find(PeerId id) const {
    const auto found = peers_.find(id);
    return found == peers_.end() ? nullptr : found->second.get();
  }
  /// Returns null if the peer has gone or is a client.
  [[nodiscard]] WorkerState* find_worker(PeerId id) const {
    const Peer* peer = find(id);
    return peer != nullptr ? peer->worker.get() : nullptr;
  }
  [[nodiscard]] Peer& at(PeerId id) const { return *peers_.at(id); }
  [[nodiscard]] const std::set<PeerId>& clients() const { return clients_; }
  /// Whether a task with this id can have been submitted, although the scheduler may have forgotten it since.
  [[nodiscard]] bool may_have_submitted(TaskId id) const;
  [[nodiscard]] bool out_of_ids() const { return last_id_ == max_peers; }

 private:
  Peer& add();

  absl::flat_hash_map<PeerId, std::unique_ptr<Peer>> peers_;
  std::set<PeerId> clients_;
  std::uint32_t last_id_ = 0;
};

}  // namespace weft::detail::scheduler
