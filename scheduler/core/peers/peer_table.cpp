#include "scheduler/core/peers/peer_table.hpp"

#include "common/base/check.hpp"

namespace weft::detail::scheduler {

Peer& PeerTable::add() {
  WEFT_CHECK(!out_of_ids());
  const PeerId id{++last_id_};
  Peer& peer = *(peers_[id] = std::make_unique<Peer>());
  peer.id = id;
  peer.last_submitted = make_task_id(id, 0);
  return peer;
}

Peer& PeerTable::add_client() {
  Peer& client = add();
  clients_.insert(client.id);
  return client;
}

WorkerState& PeerTable::add_worker(WorkerProfile profile, Time now) {
  Peer& peer = add();
  WorkerState& worker = *(peer.worker = std::make_unique<WorkerState>());
  worker.id = peer.id;
  worker.peer = &peer;
  worker.profile = std::move(profile);
  worker.joined = now;
  worker.load.idle_window_end = worker.load.window_end = worker.profile.capacity.cpus;
  return worker;
}

void PeerTable::remove(PeerId id) {
  clients_.erase(id);
  peers_.erase(id);
}

bool PeerTable::may_have_submitted(TaskId id) const {
  const PeerId origin = origin_of(id);
  if (origin == PeerId::none || number(origin) > last_id_) return false;
  const Peer* submitter = find(origin);
  return submitter == nullptr || id <= submitter->last_submitted;
}

}  // namespace weft::detail::scheduler
