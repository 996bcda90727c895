#include "scheduler/core/placement/actor_dispatcher.hpp"

#include <fmt/core.h>

namespace weft::detail::scheduler {
namespace {

FailurePtr failure_for_calls(const Actor& actor) {
  const Task& task = *actor.task;
  if (task.state != TaskState::failed) {
    return make_failure(
        Failure::Kind::actor_lost,
        fmt::format("{} was destroyed when its last handle was dropped, and a task that is run again has called it. "
                    "Keep a handle for as long as results that came from the actor may have to be computed again.",
                    task.name()));
  }
  const Failure& failure = *task.extra->failure;
  if (failure.kind == Failure::Kind::actor_lost) return task.extra->failure;
  if (!actor.has_existed && failure.kind != Failure::Kind::crashed)
    return with_line(failure, fmt::format("So {} was not built, and takes no calls.", task.name()));
  const char* when = failure.kind == Failure::Kind::threw ? " in its move off a draining worker" : "";
  return make_failure(Failure::Kind::actor_lost, fmt::format("{} is lost{}: {}", task.name(), when, failure.text));
}

}  // namespace

void ActorDispatcher::dispatch() {
  if (!actors_.all().empty()) end_all_if_run_is_over();
  while (Actor* actor = actors_.take_due()) {
    if (!advance(*actor)) return actors_.mark_due(*actor);
  }
}

// The actors that are left hold each other's handles, or have theirs in a queue or a variable. They would keep what
// they reserve from all later runs.
void ActorDispatcher::end_all_if_run_is_over() {
  if (!peers_.clients().empty() || detached_.count() != 0 || cleanup_.has_work()) return;
  for (const auto& [id, actor] : actors_.all()) {
    if (!actor.task->pending() || actor.task->ref_count == 0) continue;
    transitions_.cancel(
        *actor.task, make_failure(Failure::Kind::cancelled, "it ended with its run, when the last client had gone."));
    budget_.request_pass();
  }
}

bool ActorDispatcher::advance(Actor& actor) {
  Task& task = *actor.task;
  if (task.has_outcome()) return fail_calls(actor);
  if (task.blocker == Task::Blocker::actor && actor.call_count != 0) transitions_.requeue(task);
  if (!actor.is_serving() || task.worker()->suspended) return true;
  if (task.worker()->draining) leave_draining_worker(actor);
  return actor.is_leaving || send_calls(actor);
}

bool ActorDispatcher::send_calls(Actor& actor) {
  WorkerState& worker = *actor.task->worker();
  while (budget_.take_placement()) {
    Task* call = actors_.take_next_call(actor);
    if (call == nullptr) {
      budget_.refund_placement();
      return true;
    }
    assignments_.assign(*call, worker, TaskSpec::Place::pinned);
  }
  return false;
}

// The calls on the worker fail by their results, or once they have been returned.
bool ActorDispatcher::fail_calls(Actor& actor) {
  FailurePtr failure;
  while (Task* call = actors_.take_any_call(actor)) {
    if (!budget_.take_placement()) return false;
    if (!failure) failure = failure_for_calls(actor);
    transitions_.fail(*call, failure);
    budget_.request_pass();
  }
  return true;
}

void ActorDispatcher::on_draining(const WorkerState& worker) {
  if (worker.actor_count == 0) return;
  for (const Task& task : worker.assigned) {
    if (task.is_actor()) actors_.mark_due(actors_.at(task));
  }
  budget_.request_pass();
}

void ActorDispatcher::leave_draining_worker(Actor& actor) {
  const Task& task = *actor.task;
  if (task.policy->actor_role != ActorRole::fixed) {
    actor.is_leaving = true;
    outbox_.to(*task.worker()).actors_to_save.push_back(task.id);
  } else if (!std::exchange(task.worker()->warned_of_actors, true)) {
    outbox_.warn(fmt::format(
        "worker {} is about to end, and {} cannot move, because its class is not a weft value. It takes calls until "
        "then, and is lost afterwards. To let it move, make the class movable, with a default constructor and "
        "`serialize`.",
        task.worker()->profile.name, task.description()));
  }
}

}  // namespace weft::detail::scheduler
