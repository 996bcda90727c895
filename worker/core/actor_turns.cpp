// The part of TaskLifecycle that takes an actor through its steps, and its calls through their turns.

#include <fmt/core.h>

#include "worker/core/task_lifecycle.hpp"

namespace weft::detail::worker {

using Stage = LocalTask::Stage;

void TaskLifecycle::begin_turn(LocalTask& task) {
  if (task.stage != Stage::serving) return begin(task);
  tasks_.mark_unstarted(task);
  make_ready(task);
}

// Returns false if the task is to end as any other does, with the outcome as it is then.
bool TaskLifecycle::on_turn_outcome(LocalTask& task, Outcome& outcome) {
  LocalActor& actor = *task.actor;
  if (actor.task != &task) {
    if (outcome.input_lost) {
      // Later calls may have reached the worker, so this one cannot go back for another try.
      outcome.failure = make_failure(
          Failure::Kind::data_lost,
          fmt::format("{} has not run: worker {} could not read one of its inputs back from disk. Make the call again.",
                      task.description(), context_.settings.name));
    }
    if (actor.mailbox.empty()) context_.outbox.flush();
    actors_.remove(task);
    return false;
  }
  context_.outbox.flush();
  if (outcome.failure || outcome.input_lost) return false;
  if (!actor.is_built) {
    serve(task);
    return true;
  }
  outcome.failure = task.stop_reason;  // It may be from the first step.
  if (actor.instance.step != ActorStep::save || task.stopped() || task.future->settled(true)) return false;
  TaskIds futures = context_.futures.ensure_ids(outcome.futures);
  context_.outbox.report().saved_actors.push_back(
      {.id = task.future->id, .value = std::move(outcome.value), .futures = std::move(futures)});
  context_.futures.release_all(outcome.futures);
  return_to_scheduler(task);
  return true;
}

// The object exists now, so even an actor that has been stopped meanwhile ends only by its last step.
void TaskLifecycle::serve(LocalTask& task) {
  LocalActor& actor = *task.actor;
  tasks_.mark_serving(task);
  gpu_.release(task);
  slots_.withhold(task.policy->needs.actor_cpus);
  TaskTable::stop_watching(task);
  context_.futures.release_all(task.inputs);
  context_.futures.release_all(task.futures);
  if (task.arguments.size() > small_value_limit) task.arguments = {};
  TaskPolicy policy = *task.policy;
  policy.shared_parts = {};
  if (!task.stopped()) policy.retries = 0;  // Another try would start without the object.
  task.policy = std::make_shared<const TaskPolicy>(std::move(policy));
  task.thread = nullptr;
  task.cpus = task.extra_grace_ticks = 0;  // A crash suspect has had all slots for its first step.
  task.seceded = task.arguments_spillable = false;
  task.started_at = {};
  task.compute_time = {};
  if (task.stopped()) {
    actors_.end(actor, LocalActor::Ending::destroy);
  } else if (actor.ending == LocalActor::Ending::none) {
    context_.outbox.report().built_actors.push_back(task.future->id);
  }
  task.stop_flag = false;
  actors_.on_built(actor);
}

void TaskLifecycle::end_actor(LocalActor& actor, LocalActor::Ending ending) {
  actors_.end(actor, ending);
  if (LocalTask* call = actor.turn; call != nullptr && call != actor.task && call->stage != Stage::running)
    return_to_scheduler(*call);
  while (LocalTask* call = actor.mailbox.front()) return_to_scheduler(*call);
}

void TaskLifecycle::leave_actor(LocalTask& task) {
  LocalActor& actor = *task.actor;
  if (actor.task == &task) {
    while (LocalTask* call = actor.mailbox.front()) return_to_scheduler(*call);
    if (actor.is_built) slots_.stop_withholding(task.policy->needs.actor_cpus);
  }
  actors_.remove(task);
}

}  // namespace weft::detail::worker
