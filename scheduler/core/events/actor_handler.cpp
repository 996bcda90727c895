#include "scheduler/core/events/actor_handler.hpp"

#include <fmt/core.h>

#include <vector>

#include "common/net/protocol_error.hpp"
#include "scheduler/core/peers/crash_log.hpp"

namespace weft::detail::scheduler {
namespace {

std::string describe_exit(const WorkerState& worker, const WorkerExit& worker_exit) {
  return fmt::format("worker {} on host {} {}.{}", worker.profile.name, worker.profile.host,
                     worker_exit.how.empty() ? "has ended" : worker_exit.how, describe_suspects(worker_exit, worker));
}

const char* advice_for(const Task& actor, const WorkerState& worker) {
  if (!worker.draining) return "Make a new actor, from a state that the program has kept.";
  return actor.policy->actor_role == ActorRole::fixed
             ? "Its class is not a weft value, so it could not move: give it a default constructor and `serialize`."
             : "It had no time to move: make its calls shorter, or give workers a longer --drain-margin.";
}

}  // namespace

void ActorHandler::on_built(Task& task) {
  if (!task.is_actor() || actors_.at(task).is_built) throw ProtocolError{"a task claims to have built an actor"};
  if (!task.pending()) return;
  task.assignment.started = true;
  if (!task.already_counted) {
    states_.count_as_finished(task);
    ++task.worker()->tasks_finished;
  }
  families_.unlink_children(task);
  // Small arguments stay, to name the actor in messages.
  const bool keeps_arguments = task.payload.size() <= small_value_limit;
  payloads_.remove(task);
  states_.replace_arguments(task, keeps_arguments ? task.payload : Value{}, {});
  actors_.on_built(actors_.at(task));
}

void ActorHandler::on_saved(Task& task, Result& saved) {
  if (!task.pending()) return;
  if (!task.is_actor() || !actors_.at(task).is_leaving || task.policy->actor_role == ActorRole::fixed)
    throw ProtocolError{"an actor was saved unasked"};
  std::vector<Task*> contents;
  for (const TaskId id : saved.futures) contents.push_back(graph_.find(id));
  if (std::ranges::count(contents, nullptr) != 0) {
    return transitions_.fail(task, make_failure(Failure::Kind::data_lost,
                                                "it could not move, since it held a future of "
                                                "a task that the scheduler has forgotten."));
  }
  if (std::ranges::any_of(contents, &Task::is_request)) throw ProtocolError{"a saved actor refers to a request"};
  actors_.on_unbuilt(actors_.at(task));
  states_.replace_arguments(task, std::move(saved.value), contents);
  TaskPolicy policy = *task.policy;
  policy.actor_role = ActorRole::saved;
  task.policy = std::make_shared<const TaskPolicy>(std::move(policy));
  payloads_.update(task);
}

void ActorHandler::on_returned(Task& task) {
  if (task.is_actor_call()) return actors_.on_call_returned(task);
  Actor& actor = actors_.at(task);
  if (actor.is_built) throw ProtocolError{"an actor was returned without its object"};
  actors_.on_unbuilt(actor);
}

void ActorHandler::on_worker_lost(WorkerState& worker, const WorkerExit& worker_exit) {
  std::vector<Task*> lost;
  std::vector<Task*> calls;
  for (Task& task : worker.assigned) {
    if (task.is_actor() && actors_.at(task).is_built) lost.push_back(&task);
    if (task.is_actor_call()) calls.push_back(&task);
  }
  if (lost.empty() && calls.empty()) return;
  const std::string cause = describe_exit(worker, worker_exit);
  const std::string backtrace = worker_exit.backtrace.empty() ? "" : "\nbacktrace:\n" + worker_exit.backtrace;
  std::string first_text;
  for (Task* actor : lost) {
    const std::string text = fmt::format("{} is lost: {}\n{}", actor->description(), cause, advice_for(*actor, worker));
    if (first_text.empty() && actor->ref_count != 0) first_text = text;
    transitions_.cancel(*actor, crash_failure(Failure::Kind::actor_lost, text + backtrace, worker));
  }
  if (!first_text.empty())
    outbox_.warn(lost.size() == 1 ? first_text
                                  : fmt::format("{} actors are lost. Of these, {}", lost.size(), first_text));

  // Such a call may have run, even if its actor has since moved.
  for (Task* call : calls) {
    if (!call->pending()) continue;
    const Task& actor = ActorTable::actor_of(*call);
    const bool is_lost = actor.state == TaskState::failed && actor.extra->failure->kind == Failure::Kind::actor_lost;
    transitions_.cancel(*call, is_lost ? actor.extra->failure
                                       : crash_failure(Failure::Kind::actor_lost,
                                                       fmt::format("{} is not run again, and its result is lost: {}",
                                                                   call->description(), cause),
                                                       worker));
  }
}

}  // namespace weft::detail::scheduler
