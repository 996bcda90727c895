#include "scheduler/core/events/transfer_handler.hpp"

#include <algorithm>

#include "scheduler/core/events/submission_handler.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"

namespace weft::detail::scheduler {

TransferHandler::TransferHandler(const PeerTable& peers, Outbox& outbox, TaskGraph& graph, Broadcasts& broadcasts,
                                 RelayQueue& relays, ReplicaRepair& repair, SaveQueue& saves, LoadQueue& loads,
                                 ValueTransitions& values)
    : peers_{peers},
      outbox_{outbox},
      graph_{graph},
      broadcasts_{broadcasts},
      relays_{relays},
      repair_{repair},
      saves_{saves},
      loads_{loads},
      values_{values} {}

Task* TransferHandler::find_for(Peer& peer, TaskId id) {
  Task* task = graph_.find(id);
  if (task == nullptr)
    outbox_.to(peer).results.push_back({.id = id, .kind = Result::Kind::failed, .failure = forgotten_task_failure()});
  return task;
}

void TransferHandler::on_hold(Peer& sender, TaskId id) {
  Task* task = find_for(sender, id);
  if (task == nullptr) return;
  graph_.add_hold(sender, *task);
  if (!task->pending()) outbox_.notify(sender, id);
}

void TransferHandler::on_fetch_failure(Peer& sender, const FetchFailure& failure) {
  // A worker that still had the value has ignored an earlier answer that the task is forgotten, so it is told again.
  Task* task = find_for(sender, failure.id);
  if (task == nullptr) return;
  if (failure.hold) graph_.add_hold(sender, *task);
  if (task->pending()) return;
  if (task->state == TaskState::checkpointed) return loads_.request(sender, task->id);
  if (failure.source == PeerId::none && sender.worker && broadcasts_.applies_to(*task))
    return broadcasts_.enqueue(*task, *sender.worker);
  broadcasts_.on_fetch_ended(*task, sender.id);
  const WorkerState* source = peers_.find_worker(failure.source);
  const bool source_is_outdated =
      task->state == TaskState::stored && (source == nullptr || !source->stored.contains(task->id));
  if (source_is_outdated) return outbox_.notify(sender, task->id);
  relays_.request(sender, task->id);
}

void TransferHandler::on_upload(WorkerState& worker, Result& upload) {
  const PeerId receiver = upload.peer;
  const auto owed = std::ranges::find_if(
      worker.uploads_owed, [&](const Upload& each) { return each.id == upload.id && each.to == receiver; });
  if (owed == worker.uploads_owed.end()) throw ProtocolError{"a worker sent a value that was not asked for"};
  worker.uploads_owed.erase(owed);

  const bool has_value = upload.kind == Result::Kind::value;
  if (Task* task = graph_.find(upload.id); task != nullptr && task->state == TaskState::stored) {
    if (!has_value)
      values_.remove_replica(*task, worker);
    else if (receiver == PeerId::none)
      values_.evacuate(*task, std::move(upload.value));
  }
  deliver(receiver, upload.id, has_value ? &upload : nullptr);
}

void TransferHandler::fail_uploads(const WorkerState& worker) {
  for (const Upload& upload : worker.uploads_owed) deliver(upload.to, upload.id, nullptr);
}

// `upload` is null if the upload has failed.
void TransferHandler::deliver(PeerId receiver, TaskId id, Result* upload) {
  if (receiver == checkpoint_peer) return saves_.on_uploaded(id, upload != nullptr ? &upload->value : nullptr);
  if (receiver == backup_peer) return repair_.on_uploaded(id, upload);
  relays_.finish(receiver, id, upload);
}

}  // namespace weft::detail::scheduler
