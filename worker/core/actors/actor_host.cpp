#include "worker/core/actors/actor_host.hpp"

#include <algorithm>

#include "common/base/check.hpp"

namespace weft::detail::worker {
namespace {

using Ending = LocalActor::Ending;

bool wants_turn(const LocalActor& actor) {
  return !actor.is_built || actor.ending != Ending::none || !actor.mailbox.empty();
}

TaskPolicyPtr with_options_of(const TaskPolicy& actor, TaskPolicy call) {
  call.priority = actor.priority;
  call.timeout = actor.timeout;
  call.label = actor.label;
  call.needs.gpus = actor.needs.gpus;
  call.needs.gpu_memory = actor.needs.gpu_memory;
  return std::make_shared<const TaskPolicy>(std::move(call));
}

}  // namespace

void ActorHost::add(LocalTask& task) {
  LocalActor& actor = actors_[task.future->id];
  actor.task = &task;
  actor.instance.step = task.policy->actor_role == ActorRole::saved ? ActorStep::restore : ActorStep::build;
  task.actor = &actor;
  actor.cpus = std::exchange(task.cpus, 0);
}

void ActorHost::add_call(LocalTask& call, TaskId actor_id) {
  const auto found = actors_.find(actor_id);
  if (found == actors_.end()) return;
  LocalActor& actor = found->second;
  if (call.policy != actor.given_policy) {
    actor.call_policy = with_options_of(*actor.task->policy, *call.policy);
    actor.given_policy = call.policy;
  }
  call.policy = actor.call_policy;
  call.actor = &actor;
  call.move_to(&actor.mailbox);
  note_if_due(actor);
}

void ActorHost::enqueue(LocalTask& task) { note_if_due(*task.actor); }

void ActorHost::end(LocalActor& actor, Ending ending) {
  actor.ending = std::max(actor.ending, ending);
  if (actor.is_built) note_if_due(actor);
}

void ActorHost::note_if_due(LocalActor& actor) {
  if (!List<LocalActor>::linked(actor) && wants_turn(actor)) due_.push_back(actor);
}

LocalTask* ActorHost::begin_due_turn() {
  while (LocalActor* actor = due_.front()) {
    if (active_count_ >= turn_limit_) {
      context_.outbox.arm_tick();
      return nullptr;
    }
    due_.erase(*actor);
    if (!wants_turn(*actor)) continue;
    if (actor->is_built && actor->ending == Ending::none) {
      actor->turn = actor->mailbox.front();
      actor->turn->move_to(nullptr);
    } else {
      actor->turn = actor->task;
      if (actor->is_built) actor->instance.step = actor->ending == Ending::save ? ActorStep::save : ActorStep::destroy;
    }
    active_.push_back(*actor);
    ++active_count_;
    return actor->turn;
  }
  return nullptr;
}

void ActorHost::end_turn(LocalActor& actor) {
  actor.turn = nullptr;
  active_.erase(actor);
  --active_count_;
  has_turn_ended_ = true;
}

void ActorHost::on_built(LocalActor& actor) {
  actor.is_built = true;
  end_turn(actor);
  note_if_due(actor);
}

void ActorHost::remove(LocalTask& task) {
  LocalActor& actor = *std::exchange(task.actor, nullptr);
  if (task.list == &actor.mailbox) task.move_to(nullptr);
  if (actor.turn == &task) end_turn(actor);
  if (actor.task != &task) return note_if_due(actor);
  WEFT_CHECK(actor.mailbox.empty() && actor.turn == nullptr);
  if (List<LocalActor>::linked(actor)) due_.erase(actor);
  actors_.erase(task.future->id);
}

bool ActorHost::has_live_object() const {
  return std::ranges::any_of(actors_, [](const auto& entry) {
    return entry.second.ending != Ending::destroy && !entry.second.task->stopped();
  });
}

void ActorHost::tick() {
  if (due_.empty())
    turn_limit_ = active_count_ + usual_turn_limit;
  else if (!has_turn_ended_)
    turn_limit_ = std::max(turn_limit_, active_count_) + usual_turn_limit / 4;
  has_turn_ended_ = false;
}

void ActorHost::check_invariants() const {
  std::size_t active = 0;
  for (const auto& [id, actor] : actors_) {
    active += actor.turn != nullptr;
    WEFT_CHECK(actor.task->actor == &actor && (actor.is_built || actor.mailbox.empty()));
    WEFT_CHECK((actor.turn == nullptr && !wants_turn(actor)) || List<LocalActor>::linked(actor));
    WEFT_CHECK((actor.task->stage == LocalTask::Stage::serving) == (actor.is_built && actor.turn != actor.task));
  }
  WEFT_CHECK(active == active_count_ && (due_.empty() || active_count_ >= turn_limit_));
}

}  // namespace weft::detail::worker
