#include "worker/core/task_canceller.hpp"

#include <fmt/core.h>

#include <vector>

#include "common/base/units.hpp"

namespace weft::detail::worker {
namespace {

using Stage = LocalTask::Stage;

bool is_cancelled(const LocalTask& task) { return task.stopped() && task.future->settled(true); }

}  // namespace

void TaskCanceller::cancel(LocalTask& task, const FailurePtr& failure) {
  if (is_cancelled(task)) return;  // The task and its descendants were cancelled along with an ancestor.
  const client::ScopedReference reference{context_.futures, *task.future};
  cancel_descendants(task);
  cancel_one(task, failure);
}

void TaskCanceller::cancel_all(const FailurePtr& failure) {
  std::vector<FutureState*> futures;
  tasks_.for_each_future([&](FutureState& future) {
    if (future.producer != nullptr) client::FutureTable::retain(*futures.emplace_back(&future));
  });
  for (const FutureState* future : futures) {
    if (LocalTask* task = task_of(*future)) cancel_one(*task, failure);
  }
  context_.futures.release_all(futures);
}

void TaskCanceller::stop_for_retry(LocalTask& task, const FailurePtr& reason) {
  if (task.stage != Stage::running) return lifecycle_.return_to_scheduler(task);
  cancel_descendants(task);
  if (!task.stopped()) set_stop_flag(task, reason);
}

void TaskCanceller::cancel_descendants(LocalTask& task) {
  if (task.children.empty()) return;
  // Ending one task can free others, so the futures of all are retained until the end.
  std::vector<FutureState*> descendants;
  const auto add_children = [&](const LocalTask& parent) {
    for (LocalTask& child : parent.children) client::FutureTable::retain(*descendants.emplace_back(child.future));
  };
  add_children(task);
  for (std::size_t i = 0; i < descendants.size(); ++i) add_children(*task_of(*descendants[i]));

  const FailurePtr failure =
      make_failure(Failure::Kind::cancelled,
                   fmt::format("the task was cancelled because its ancestor, {}, was stopped.", task.name()));
  for (const FutureState* future : descendants) {
    if (LocalTask* descendant = task_of(*future)) cancel_one(*descendant, failure);
  }
  context_.futures.release_all(descendants);
}

void TaskCanceller::cancel_one(LocalTask& task, const FailurePtr& failure) {
  if (task.stage == Stage::finished || is_cancelled(task)) return;
  FutureState& future = *task.future;
  const bool running = task.stage == Stage::running;
  if (task.is_actor() && task.actor->is_built && !running) {
    context_.futures.set_failure(future, failure);
    return lifecycle_.end_actor(*task.actor, LocalActor::Ending::destroy);
  }
  if (running || future.has_id()) {
    const TaskId id = reporter_.ensure_reported(future);
    context_.outbox.report().cancels.push_back({id, failure});
    context_.outbox.flush();
  }
  if (!running) return lifecycle_.fail(task, failure);
  context_.futures.set_failure(future, failure);
  set_stop_flag(task, failure);
}

// Also ends any wait of the task, so that its code can see the flag.
void TaskCanceller::set_stop_flag(LocalTask& task, const FailurePtr& reason) {
  task.stop_reason = reason;
  if (task.stop_flag.exchange(true, std::memory_order_relaxed)) return;
  timeouts_.pause(task);
  task.time_left = stop_timeout;
  TaskThread& thread = *task.thread;
  if (thread.top != &task) return;
  if (thread.state == TaskThread::State::parked) slots_.unpark(thread);
  if (thread.state == TaskThread::State::in_collective) slots_.leave_collective(thread);
  if (thread.state == TaskThread::State::running) timeouts_.resume(task);
}

void TaskCanceller::tick(Time now) {
  if (now >= exit_deadline_) on_handed_over();
  while (exit_reason_.empty()) {
    LocalTask* task = timeouts_.first_expired(now);
    if (task == nullptr) return;
    if (task->stopped())
      on_unresponsive(*task);
    else
      on_timeout(*task);
  }
}

void TaskCanceller::on_timeout(LocalTask& task) {
  const FailurePtr failure = make_failure(
      Failure::Kind::timed_out,
      fmt::format(
          "{} timed out: it computed for more than {} on worker {}, on try {}. Raise its `timeout`, or split it.",
          task.description(), format_duration(task.policy->timeout), context_.settings.name, task.failures + 1));
  if (task.in_gang()) {
    context_.outbox.report().member_failures.push_back({task.future->id, failure});
    context_.outbox.flush();
  }
  if (task.has_retries_left() || task.in_gang())
    stop_for_retry(task, failure);
  else
    cancel(task, failure);
}

void TaskCanceller::on_unresponsive(LocalTask& task) {
  timeouts_.pause(task);
  task.time_left = Duration::zero();
  if (!context_.settings.is_replaceable || actors_.has_live_object()) return abandon(task);
  report_all_tasks();
  if (unresponsive_.empty()) {
    first_unresponsive_ = task.description();
    exit_deadline_ = context_.host.now() + hand_over_timeout;
  }
  unresponsive_.push_back(task.future->id);
  context_.outbox.report().unresponsive.push_back(task.future->id);
  context_.outbox.flush();
}

// The task first loses its slots. If it goes on for as long as a hand-over could take, whatever cannot continue without
// its thread fails: its next try, and the ancestors on whose stack it runs. It is then looked at again and again, since
// the worker can be replaced once its actors are gone.
void TaskCanceller::abandon(LocalTask& task) {
  const bool is_call = task.actor != nullptr && !task.is_actor();
  const std::string fix =
      fmt::format("{}. Let the task poll weft::this_task::stop_requested(){}.",
                  !context_.settings.is_replaceable ? "WEFT_IN_PROCESS leaves no worker process to replace"
                  : is_call ? "its actor's later calls wait for it, since a new process would not have the object"
                            : "its process is not replaced while it has actors",
                  context_.settings.is_replaceable ? "" : ", or unset that variable");
  const TaskId id = reporter_.ensure_reported(*task.future);
  std::erase_if(abandoned_, [&](TaskId each) { return tasks_.find(each) == nullptr; });
  if (std::ranges::count(abandoned_, id) == 0) {
    abandoned_.push_back(id);
    context_.host.warn(fmt::format("{} has ignored its stop flag for {} on worker {}, and runs on without a slot: {}",
                                   task.description(), format_duration(stop_timeout), context_.settings.name, fix));
    if (!task.seceded) (void)slots_.secede(*task.thread);
  } else {
    const FailurePtr failure = make_failure(Failure::Kind::timed_out,
                                            fmt::format("{} has ignored its stop flag for {}: {}", task.description(),
                                                        format_duration(stop_timeout + hand_over_timeout), fix));
    for (LocalTask* stuck = &task; stuck != nullptr; stuck = stuck->below) cancel(*stuck, failure);
  }
  task.time_left = hand_over_timeout;
  timeouts_.resume(task);
}

// Reporting them before the exit saves finished work, and lets a parent's next try find its children.
void TaskCanceller::report_all_tasks() {
  if (const LocalTask* newest = tasks_.unreported().back()) reporter_.ensure_reported(*newest->future);
}

// The next try of an unresponsive task is asked for only now, so that it does not run beside this one.
void TaskCanceller::on_handed_over() {
  if (unresponsive_.empty() || !exit_reason_.empty()) return;
  exit_deadline_ = never;
  exit_reason_ = fmt::format("{} ignored its stop flag for {}. Let it poll weft::this_task::stop_requested()",
                             first_unresponsive_, format_duration(stop_timeout));
  report_all_tasks();
  for (const TaskId id : unresponsive_) {
    if (const LocalTask* task = tasks_.find(id); task != nullptr && !task->future->settled(true))
      context_.outbox.report().retries.push_back(id);
  }
  context_.outbox.flush();
}

}  // namespace weft::detail::worker
