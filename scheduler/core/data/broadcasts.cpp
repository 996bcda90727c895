#include "scheduler/core/data/broadcasts.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <tuple>

namespace weft::detail::scheduler {

Result location_of(const Task& task, const WorkerState* source) {
  Result result{.id = task.id,
                .kind = Result::Kind::stored,
                .size = task.value_in_scheduler() ? task.payload.size() : task.extra->size};
  if (source == nullptr) return result;
  result.peer = source->id;
  result.address = source->profile.address;
  return result;
}

// A replica on the reader's own host uses no network, so it is always free. Otherwise the least busy replica is chosen.
const WorkerState* Broadcasts::free_replica(const Task& task, const Broadcast& broadcast, const WorkerState& reader) {
  absl::flat_hash_map<PeerId, std::size_t> served;
  for (const Turn& turn : broadcast.turns) ++served[turn.source];
  const auto rank = [&](const WorkerState* replica) {
    return std::tuple{replica->suspended, replica->profile.host != reader.profile.host, served[replica->id]};
  };
  const Task::Replicas& replicas = task.extra->replicas;
  const WorkerState* best = *std::min_element(
      replicas.begin(), replicas.end(), [&](const WorkerState* a, const WorkerState* b) { return rank(a) < rank(b); });
  return best->profile.host == reader.profile.host || served[best->id] < max_readers_per_replica ? best : nullptr;
}

Result Broadcasts::assign_source(const Task& task, const WorkerState& reader) {
  Broadcast& broadcast = broadcasts_[task.id];
  if (const auto turn = std::ranges::find(broadcast.turns, reader.id, &Turn::reader); turn != broadcast.turns.end()) {
    const WorkerState* source = peers_.find_worker(turn->source);
    if (source != nullptr && source->stored.contains(task.id)) return location_of(task, source);
    broadcast.turns.erase(turn);
  }
  const WorkerState* source = free_replica(task, broadcast, reader);
  if (source != nullptr) broadcast.turns.push_back({reader.id, source->id, now_ + transfer_timeout(task.extra->size)});
  return location_of(task, source);
}

void Broadcasts::enqueue(const Task& task, WorkerState& reader) {
  if (Result result = assign_source(task, reader); result.peer != PeerId::none)
    return outbox_.to(reader).results.push_back(std::move(result));
  broadcasts_.at(task.id).queue.push_back(reader.id);
  ++reader.queued_fetches;
}

void Broadcasts::on_fetch_ended(const Task& task, PeerId reader) {
  const auto found = broadcasts_.find(task.id);
  if (found == broadcasts_.end()) return;
  Broadcast& broadcast = found->second;
  std::erase_if(broadcast.turns, [&](const Turn& turn) { return turn.reader == reader; });
  serve_queue(task, broadcast);
  if (broadcast.turns.empty()) broadcasts_.erase(found);
}

void Broadcasts::serve_queue(const Task& task, Broadcast& broadcast) {
  for (; !broadcast.queue.empty(); broadcast.queue.pop_front()) {
    WorkerState* reader = peers_.find_worker(broadcast.queue.front());
    if (reader == nullptr) continue;
    Result result = assign_source(task, *reader);
    if (result.peer == PeerId::none) return;
    outbox_.to(*reader).results.push_back(std::move(result));
    --reader->queued_fetches;
    workers_.update(*reader);
  }
}

void Broadcasts::on_replicas_dropped(TaskId id) {
  const auto found = broadcasts_.find(id);
  if (found == broadcasts_.end()) return;
  for (const PeerId queued : found->second.queue) {
    WorkerState* reader = peers_.find_worker(queued);
    if (reader == nullptr) continue;
    outbox_.notify(*reader->peer, id);
    --reader->queued_fetches;
    if (!reader->suspended) workers_.update(*reader);
  }
  broadcasts_.erase(found);
}

void Broadcasts::expire_turns() {
  for (auto entry = broadcasts_.begin(); entry != broadcasts_.end();) {
    Broadcast& broadcast = entry->second;
    std::erase_if(broadcast.turns,
                  [&](const Turn& turn) { return turn.expires <= now_ || peers_.find(turn.reader) == nullptr; });
    serve_queue(graph_.at(entry->first), broadcast);
    entry = broadcast.turns.empty() ? broadcasts_.erase(entry) : std::next(entry);
  }
}

}  // namespace weft::detail::scheduler
