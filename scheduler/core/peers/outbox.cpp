#include "scheduler/core/peers/outbox.hpp"

namespace weft::detail::scheduler {
namespace {

// A client that does not read its connection is sent no warnings beyond this many.
constexpr std::size_t max_unread_warnings = 100;

}  // namespace

// A submitter that reports the result of its own task knows that result already. Other holds of the reporter are
// notified, because the reporter may have made them after it had reported the result and forgotten it.
void Outbox::notify_holders(const Task& task, const WorkerState* reporter) {
  const PeerId submitter = origin_of(task.id);
  if (task.held_by_submitter && (reporter == nullptr || reporter->id != submitter)) {
    if (Peer* peer = peers_.find(submitter)) notify(*peer, task.id);
  }
  if (!task.extra) return;
  for (const PeerId id : task.extra->holders) {
    if (Peer* holder = peers_.find(id)) notify(*holder, task.id);
  }
}

void Outbox::warn(const std::string& text) {
  warnings_.push_back(text);
  for (const PeerId id : peers_.clients()) {
    Peer& client = peers_.at(id);
    if (client.outgoing.orders.warnings.size() < max_unread_warnings) to(client).warnings.push_back(text);
  }
}

Orders* Outbox::finish_batch(Peer& peer) {
  Outgoing& outgoing = peer.outgoing;
  outgoing.batch = ++last_batch_;
  outgoing.dirty = !outgoing.orders.empty();
  return outgoing.dirty ? &outgoing.orders : nullptr;
}

}  // namespace weft::detail::scheduler
