#include "scheduler/core/events/worker_loss_handler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <string>

#include "common/base/units.hpp"
#include "scheduler/core/execution/gang_table.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr std::uint32_t max_lifetimes_without_progress = 3;
constexpr std::uint32_t max_memory_deaths = 3;

// A worker that is not full has spilled most of its stored bytes to disk, so those bytes did not fill its memory.
bool is_filled_by_values(const WorkerState& worker) {
  return worker.load.full && worker.stored_bytes > worker.profile.capacity.memory / 2;
}

// Whether the worker has had all the time that it was meant to have, as opposed to being preempted or released. The
// tolerance is for a job that has itself signalled some minutes before its limit.
bool lived_to_planned_end(const WorkerState& worker, Time now) {
  if (!worker.draining || !worker.planned_end) return false;
  const Duration tolerance = std::max<Duration>((*worker.planned_end - worker.joined) / 5, std::chrono::seconds{1});
  return now >= *worker.planned_end - tolerance;
}

// The tasks that were running, and those that may have had such a task as a child which was not reported.
std::vector<Task*> find_suspects(WorkerState& worker, const WorkerExit& worker_exit) {
  std::set<TaskPath> paths;
  for (const WorkerExit::Suspect& suspect : worker_exit.suspects) paths.insert(suspect.path);
  std::vector<Task*> suspects;
  for (Task& task : worker.assigned) {
    if (task.assignment.started || paths.contains(path_of(task))) suspects.push_back(&task);
  }
  return suspects;
}

// The task must be in no pool and on no worker.
void keep_away_from_actors(Task& task) {
  if (!task.pending() || task.is_data || task.in_gang() || task.needs().cpus == 0) return;
  TaskPolicy policy = policy_of(task.policy);
  policy.needs.avoids_actors = true;
  task.policy = std::make_shared<const TaskPolicy>(std::move(policy));
}

}  // namespace

WorkerLossHandler::WorkerLossHandler(const Time& now, WorkerSet& workers, CrashLog& crashes, const TaskGraph& graph,
                                     Families& families, const WaitTable& waits, ReadyPools& pools, TaskStates& states,
                                     Drainer& drainer, Assignments& assignments, ValueTransitions& values,
                                     TaskTransitions& transitions, WorkStealer& stealer, const ActorTable& actors,
                                     ActorHandler& actor_events, PrimitiveHandler& primitives,
                                     TransferHandler& transfers)
    : now_{now},
      workers_{workers},
      crashes_{crashes},
      graph_{graph},
      families_{families},
      waits_{waits},
      pools_{pools},
      states_{states},
      drainer_{drainer},
      assignments_{assignments},
      values_{values},
      transitions_{transitions},
      stealer_{stealer},
      actors_{actors},
      actor_events_{actor_events},
      primitives_{primitives},
      transfers_{transfers} {}

void WorkerLossHandler::suspend(WorkerState& worker) {
  worker.suspended = true;
  stealer_.end_recall(worker);
  workers_.update(worker);
}

void WorkerLossHandler::on_exit(WorkerState& worker, const WorkerExit& worker_exit) {
  suspend(worker);
  workers_.remove(worker);
  pools_.on_worker_lost();
  drainer_.remove_worker(worker.id);

  const TaskFailures too_large = charge_for_memory(worker, worker_exit);
  if (worker_exit.cause != WorkerExit::Cause::memory || !is_filled_by_values(worker))
    crashes_.record_exit(worker_exit, worker);

  // Values are marked as lost before any task is requeued, so that no task becomes ready with a lost input.
  for (const TaskId id : TaskIds{worker.stored.begin(), worker.stored.end()})
    values_.remove_replica(graph_.at(id), worker);
  actor_events_.on_worker_lost(worker, worker_exit);
  fail_consumers(worker, worker_exit);
  const bool is_crash =
      worker_exit.cause == WorkerExit::Cause::crashed || worker_exit.cause == WorkerExit::Cause::memory;
  const std::vector<Task*> suspects =
      is_crash && !actors_.all().empty() ? find_suspects(worker, worker_exit) : std::vector<Task*>{};
  InterruptedTasks interrupted = remove_tasks(worker);
  for (Task* task : suspects) keep_away_from_actors(*task);
  for (Task* task : interrupted.too_long) {
    transitions_.cancel(
        *task, make_failure(Failure::Kind::timed_out,
                            fmt::format("{} made no progress through {} whole worker lifetimes; the last, of worker "
                                        "{}, was {}. Give workers a longer "
                                        "walltime, or split the task into children, whose results outlive a worker.",
                                        task->description(), max_lifetimes_without_progress, worker.profile.name,
                                        format_duration(now_ - worker.joined))));
  }
  for (const auto& [task, failure] : too_large) {
    if (!task->has_value()) transitions_.fail(*task, failure);
  }
  requeue(std::move(interrupted.to_requeue));
  transfers_.fail_uploads(worker);
}

// A worker can run out of memory over values alone: those that it stores, or those that it is receiving for a task.
// Repeating the same work would kill the next worker too, so the death is charged to the tasks of those values.
// Returns the tasks that have been charged too often.
WorkerLossHandler::TaskFailures WorkerLossHandler::charge_for_memory(const WorkerState& worker,
                                                                     const WorkerExit& worker_exit) {
  TaskFailures too_large;
  if (worker_exit.cause != WorkerExit::Cause::memory) return too_large;
  const auto charge = [&](Task& task, const std::string& evidence, const char* fix) {
    if (++task.ensure_extra().history.memory_deaths < max_memory_deaths) return;
    too_large.emplace_back(
        &task,
        crash_failure(Failure::Kind::crashed,
                      fmt::format("{} does not fit in memory: {} workers have died with it. The last, {} on host "
                                  "{}, {}, while {}. Give workers more memory, or {}.",
                                  task.description(), max_memory_deaths, worker.profile.name, worker.profile.host,
                                  worker_exit.how, evidence, fix),
                      worker));
  };
  if (is_filled_by_values(worker)) {
    const std::string evidence = fmt::format("it held {} of results", format_bytes(worker.stored_bytes));
    for (const TaskId id : worker.stored)
      charge(graph_.at(id), evidence, "drop futures once their values have been used");
  } else if (worker_exit.suspects.empty()) {
    for (Task& task : worker.assigned) {
      std::uint64_t bytes = task.pending() ? task.payload.size() : 0;
      for (const Task* input : task.inputs()) bytes += input->state == TaskState::stored ? input->extra->size : 0;
      if (bytes > small_value_limit)
        charge(task, fmt::format("it was receiving its {}", format_bytes(bytes)), "give each task less data");
    }
  }
  return too_large;
}

// The next try of a task that has taken items from a queue would not find them, and so might give a wrong answer, or
// wait for ever. It gets one only if its `retries` ask for that. The same goes for its ancestors on the lost worker,
// whose next tries would submit it again.
void WorkerLossHandler::fail_consumers(WorkerState& worker, const WorkerExit& worker_exit) {
  TaskFailures failures;
  std::set<Task*> retried;
  for (Task& task : worker.assigned) {
    if (!primitives_.loses_items(task, true)) continue;
    const std::string text = primitives_.report_lost_items(
        task, fmt::format("worker {} {}", worker.profile.name, worker_exit.how.empty() ? "ended" : worker_exit.how));
    const FailurePtr failure = crash_failure(
        Failure::Kind::data_lost, text + " Give the task `retries` to have it run again without them.", worker);
    for (Task* lost = &task; lost != nullptr && lost->worker() == &worker;) {
      if (lost->ensure_extra().history.failures < policy_of(lost->policy).retries) {
        retried.insert(lost);
        break;
      }
      failures.emplace_back(lost, failure);
      lost = lost->family ? lost->family->parent : nullptr;
    }
  }
  for (Task* task : retried) task->extra->history.failures += !task->in_gang();
  for (const auto& [task, failure] : failures) transitions_.cancel(*task, failure);
}

WorkerLossHandler::InterruptedTasks WorkerLossHandler::remove_tasks(WorkerState& worker) {
  InterruptedTasks interrupted;
  while (Task* task = worker.assigned.front()) {
    if (task->state == TaskState::assigned) {
      if (task->gang() != nullptr) GangTable::on_worker_lost(*task);
      TryHistory& history = task->ensure_extra().history;
      const bool too_long =
          made_no_progress(*task, worker) && ++history.lifetimes_without_progress >= max_lifetimes_without_progress;
      (too_long ? interrupted.too_long : interrupted.to_requeue).push_back(task);
      history.losses += task->assignment.started && !task->in_gang();
      history.was_on_lost_worker = true;
      // Children must be kept now, while the lost worker's holds still show which of them the parent wanted.
      families_.keep_children(*task);
      states_.set(*task, TaskState::waiting);
    }
    assignments_.remove(*task);
  }
  return interrupted;
}

// Whether the task computed through most of the worker's life, up to the worker's deadline, with nothing to show for
// it. A task that waited, or that had children at work, has not wasted that time.
bool WorkerLossHandler::made_no_progress(const Task& task, const WorkerState& worker) const {
  const bool ran_most_of_life = task.assignment.started && now_ - task.assignment.since >= (now_ - worker.joined) / 2;
  if (!lived_to_planned_end(worker, now_) || !ran_most_of_life || waits_.contains(task.id)) return false;
  if (!task.family) return true;
  for (const Family& child : task.family->children) {
    if (child.task->pending()) return false;
  }
  return !task.family->child_finished;
}

void WorkerLossHandler::requeue(std::vector<Task*> tasks) {
  // Tasks keep their order, except at the deepest level, where the order is all that tells a parent from its child.
  // There the last task goes first, or each parent would start only to wait for its child.
  std::reverse(
      std::stable_partition(tasks.begin(), tasks.end(), [](const Task* task) { return task->level < level::deepest; }),
      tasks.end());
  for (Task* task : tasks) {
    if (task->state == TaskState::waiting) transitions_.requeue(*task);
  }
}

}  // namespace weft::detail::scheduler
