#include "scheduler/core/data/relay_queue.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::uint32_t max_uploads_per_receiver = 4;
// No more values from the scheduler's own memory are added to a batch that has this many bytes of them.
constexpr std::uint64_t max_bytes_per_batch = std::uint64_t{1} << 20;

}  // namespace

void RelayQueue::request(Peer& receiver, TaskId id) {
  receivers_[receiver.id].wanted.push_back(id);
  outbox_.to(receiver);  // Lists the receiver as a recipient, so that `start` is called for it.
}

void RelayQueue::start(Peer& receiver) {
  const auto found = receivers_.find(receiver.id);
  if (found == receivers_.end()) return;
  auto& [wanted, uploads_in_flight] = found->second;
  std::uint64_t bytes = 0;
  while (!wanted.empty() && uploads_in_flight < max_uploads_per_receiver && bytes < max_bytes_per_batch) {
    const Task* task = graph_.find(wanted.front());
    wanted.pop_front();
    if (task == nullptr) continue;
    if (task->state == TaskState::stored) {
      request_upload(outbox_, replicas_.next_source(*task), task->id, receiver.id);
      ++uploads_in_flight;
    } else if (task->value_in_scheduler()) {
      outbox_.to(receiver).results.push_back(
          {.id = task->id, .value = task->payload, .futures = task->contained_futures()});
      bytes += task->payload.size();
    } else {
      outbox_.notify(receiver, task->id);
    }
  }
}

void RelayQueue::finish(PeerId receiver, TaskId id, Result* value) {
  Peer* peer = peers_.find(receiver);
  if (peer == nullptr) return;
  --receivers_.at(receiver).uploads_in_flight;
  if (value != nullptr)
    outbox_.to(*peer).results.push_back(std::move(*value));
  else
    outbox_.notify(*peer, id);
}

}  // namespace weft::detail::scheduler
