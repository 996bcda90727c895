#include "scheduler/core/shared_state/actor_table.hpp"

#include <algorithm>

namespace weft::detail::scheduler {
namespace {

// A worker is sent this many calls of one actor ahead, or this many bytes of their arguments.
constexpr std::size_t max_sent_calls = 4096;
constexpr std::uint64_t max_sent_bytes = std::uint64_t{32} << 20;

bool is_ready(const Task& call) { return call.blocker == Task::Blocker::actor; }

}  // namespace

void ActorTable::on_built(Actor& actor) {
  actor.is_built = actor.has_existed = true;
  mark_due(actor);
}

void ActorTable::on_unbuilt(Actor& actor) {
  actor.is_built = actor.is_leaving = false;
  actor.mailbox.splice(actor.mailbox.begin(), actor.returned);
  mark_due(actor);
}

void ActorTable::add_call(Task& call, TaskId caller) {
  Actor& actor = at(actor_of(call));
  graph_.retain(call);
  ++actor.call_count;
  ++call_counts_[origin_of(call.id)];
  mark_due(actor);
  if (call.has_all_inputs() && !actor.held.contains(caller)) return actor.mailbox.push_back(call.id);
  actor.held[caller].push_back(call.id);
  callers_.emplace(call.id, caller);
}

void ActorTable::note_if_held(Actor& actor, const Task& call) {
  if (const auto caller = callers_.find(call.id); caller != callers_.end()) actor.due_callers.insert(caller->second);
  mark_due(actor);
}

void ActorTable::on_call_ready(const Task& call) { note_if_held(at(actor_of(call)), call); }

void ActorTable::on_call_forwarding(const Task& call) {
  Actor& actor = at(actor_of(call));
  forget_sent(actor, call);
  actor.forwarding.insert(call.id);
}

void ActorTable::on_call_returned(const Task& call) {
  Actor& actor = at(actor_of(call));
  forget_sent(actor, call);
  actor.returned.push_back(call.id);
}

void ActorTable::on_call_ending(Task& call) {
  Actor& actor = at(actor_of(call));
  if (call.state == TaskState::assigned) forget_sent(actor, call);
  note_if_held(actor, call);
  callers_.erase(call.id);
  --actor.call_count;
  if (const auto count = call_counts_.find(origin_of(call.id)); --count->second == 0) call_counts_.erase(count);
  graph_.release(call);
}

void ActorTable::forget_sent(Actor& actor, const Task& call) {
  mark_due(actor);
  if (actor.forwarding.erase(call.id) != 0) return;
  const auto sent = std::ranges::find(actor.sent, call.id, &Actor::SentCall::id);
  if (sent == actor.sent.end()) return;
  actor.sent_bytes -= sent->bytes;
  actor.sent.erase(sent);
}

Task* ActorTable::first_pending(std::list<TaskId>& calls) const {
  for (; !calls.empty(); calls.pop_front()) {
    if (Task* call = graph_.find(calls.front()); call != nullptr && call->pending()) return call;
  }
  return nullptr;
}

void ActorTable::release_held(Actor& actor) {
  for (const TaskId caller : std::exchange(actor.due_callers, {})) {
    const auto held = actor.held.find(caller);
    if (held == actor.held.end()) continue;
    std::list<TaskId>& calls = held->second;
    for (const Task* call = first_pending(calls); call != nullptr && is_ready(*call); call = first_pending(calls)) {
      callers_.erase(call->id);
      actor.mailbox.splice(actor.mailbox.end(), calls, calls.begin());
    }
    if (calls.empty()) actor.held.erase(held);
  }
}

Task* ActorTable::first_ready_call(Actor& actor) {
  if (!actor.due_callers.empty()) release_held(actor);
  Task* call = first_pending(actor.mailbox);
  return call != nullptr && is_ready(*call) ? call : nullptr;
}

Task* ActorTable::take_next_call(Actor& actor) {
  Task* call = first_ready_call(actor);
  if (call == nullptr || actor.sent.size() >= max_sent_calls || actor.sent_bytes >= max_sent_bytes) return nullptr;
  actor.mailbox.pop_front();
  actor.sent.push_back({call->id, call->payload.size()});
  actor.sent_bytes += actor.sent.back().bytes;
  return call;
}

Task* ActorTable::take_any_call(Actor& actor) {
  actor.mailbox.splice(actor.mailbox.begin(), actor.returned);
  for (auto& [caller, calls] : std::exchange(actor.held, {})) actor.mailbox.splice(actor.mailbox.end(), calls);
  return first_pending(actor.mailbox);
}

Task* ActorTable::predecessor(const Task& call) const {
  const Actor& actor = at(actor_of(call));
  if (const auto caller = callers_.find(call.id); caller != callers_.end()) {
    const auto held = actor.held.find(caller->second);
    if (held != actor.held.end() && held->second.front() != call.id) return graph_.find(held->second.front());
  }
  if (!actor.is_built) return call.state == TaskState::assigned ? nullptr : actor.task;
  const TaskId first = !actor.sent.empty()     ? actor.sent.front().id
                       : actor.mailbox.empty() ? call.id
                                               : actor.mailbox.front();
  // A call that has started and is not the first has returned a future.
  return first == call.id || call.assignment.started ? nullptr : graph_.find(first);
}

bool ActorTable::is_current(const Task& call) const {
  const Actor& actor = at(actor_of(call));
  return !actor.sent.empty() && actor.sent.front().id == call.id;
}

void ActorTable::mark_due(Actor& actor) {
  if (!std::exchange(actor.is_due, true)) due_.push_back(actor.task->id);
}

Actor* ActorTable::take_due() {
  for (; !due_.empty(); due_.pop_front()) {
    const auto found = actors_.find(due_.front());
    if (found == actors_.end()) continue;
    due_.pop_front();
    found->second.is_due = false;
    return &found->second;
  }
  return nullptr;
}

bool ActorTable::has_ending() const {
  return std::ranges::any_of(actors_, [](const auto& entry) {
    const Task& task = *entry.second.task;
    return task.pending() && task.ref_count <= entry.second.call_count;
  });
}

}  // namespace weft::detail::scheduler
