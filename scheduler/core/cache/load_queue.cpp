#include "scheduler/core/cache/load_queue.hpp"

#include <algorithm>
#include <utility>

#include "scheduler/core/data/broadcasts.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::uint64_t max_charged_bytes = std::uint64_t{128} << 20;
constexpr std::uint64_t max_charged_bytes_per_receiver = std::uint64_t{4} << 20;
// A minimum charge also bounds the number of tiny loads.
constexpr std::uint64_t min_charge = 4096;

}  // namespace

LoadQueue::LoadQueue(const CoreSettings& settings, const Time& now, PassBudget& budget,
                     CheckpointRequests& checkpoint_requests, const PeerTable& peers, Outbox& outbox,
                     const TaskGraph& graph, const TaskKeys& keys)
    : settings_{settings},
      now_{now},
      budget_{budget},
      checkpoint_requests_{checkpoint_requests},
      peers_{peers},
      outbox_{outbox},
      graph_{graph},
      keys_{keys} {}

void LoadQueue::request(const Peer& receiver, TaskId id) {
  std::deque<TaskId>& wanted = receivers_[receiver.id].wanted;
  if (wanted.empty()) turns_.push_back(receiver.id);
  wanted.push_back(id);
}

void LoadQueue::start_loads() {
  std::erase_if(first_replica_deadlines_, [&](const auto& entry) { return entry.second <= now_; });
  for (std::size_t left = turns_.size(); left > 0 && charged_bytes_ < max_charged_bytes; --left) {
    Peer* peer = peers_.find(turns_.front());
    turns_.pop_front();
    if (peer == nullptr) continue;
    Receiver& receiver = receivers_.at(peer->id);
    start_loads(*peer, receiver);
    if (!receiver.wanted.empty()) turns_.push_back(peer->id);
  }
}

void LoadQueue::start_loads(Peer& peer, Receiver& receiver) {
  for (; !receiver.wanted.empty(); receiver.wanted.pop_front()) {
    const TaskId id = receiver.wanted.front();
    const Task* task = graph_.find(id);
    if (task == nullptr || task->state != TaskState::checkpointed) {
      outbox_.notify(peer, id);
      continue;
    }
    if (receiver.charged_bytes >= max_charged_bytes_per_receiver || first_replica_deadlines_.contains(id)) return;
    if (peer.worker && task->extra->size >= settings_.large_value_bytes) first_replica_deadlines_[id] = never;
    const std::uint64_t charge = std::max(task->extra->size, min_charge);
    receiver.charged_bytes += charge;
    charged_bytes_ += charge;
    checkpoint_requests_.loads.push_back({keys_.at(id), id, peer.id, charge});
  }
}

void LoadQueue::on_loaded(const CheckpointRequests::Load& load, Value value) {
  const std::uint64_t size = value.size();
  Peer* peer = finish(load);
  if (peer == nullptr) return;
  outbox_.to(*peer).results.push_back({.id = load.id, .value = std::move(value)});
  // The wait needs a deadline, because a worker that no longer wants the value reports no replica.
  if (peer->worker && size >= settings_.large_value_bytes)
    first_replica_deadlines_[load.id] = now_ + transfer_timeout(size);
}

void LoadQueue::on_load_failed(const CheckpointRequests::Load& load) {
  if (Peer* peer = finish(load)) outbox_.notify(*peer, load.id);
}

Peer* LoadQueue::finish(const CheckpointRequests::Load& load) {
  first_replica_deadlines_.erase(load.id);
  Peer* peer = peers_.find(load.receiver);
  if (peer != nullptr)
    receivers_.at(peer->id).finished_bytes += load.charge;
  else
    charged_bytes_ -= load.charge;
  return peer;
}

void LoadQueue::on_results_taken(PeerId receiver) {
  const auto found = receivers_.find(receiver);
  if (found == receivers_.end() || found->second.finished_bytes == 0) return;
  refund_finished(found->second);
  if (!turns_.empty()) budget_.request_pass();
}

// The receiver's unfinished loads are refunded when the store answers them.
void LoadQueue::remove_receiver(PeerId id) {
  if (auto entry = receivers_.extract(id)) refund_finished(entry.mapped());
  if (!turns_.empty()) budget_.request_pass();
}

void LoadQueue::refund_finished(Receiver& receiver) {
  receiver.charged_bytes -= receiver.finished_bytes;
  charged_bytes_ -= std::exchange(receiver.finished_bytes, 0);
}

}  // namespace weft::detail::scheduler
