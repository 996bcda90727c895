#include "worker/core/task_lifecycle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/check.hpp"
#include "common/memory/spilled_value.hpp"
#include "common/protocol/failure_chain.hpp"
#include "worker/core/scheduling/slot_backfill.hpp"

namespace weft::detail::worker {
namespace {

using client::ScopedReference;
using Stage = LocalTask::Stage;

// A task is worth moving to another worker once it has waited as long as its inputs would take to follow at this rate.
constexpr double transfer_bytes_per_second = 500e6;
constexpr std::size_t negligible_input_bytes = std::size_t{256} << 10;
// Workers that follow a plan often idle for a moment. Moving a task then would hold up all that is planned behind it.
constexpr Duration min_planned_wait = std::chrono::milliseconds{3};

// The failure of a future that the task has returned, with the line that it would have gained from a `get`.
FailurePtr passed_on(const FailurePtr& failure, const LocalTask& task, const std::string& worker) {
  if (is_chain_full(failure->text)) return failure;
  Failure longer = *failure;
  longer.text = passed_through(failure->text, fmt::format("{} on worker {}", task.description(), worker));
  return std::make_shared<const Failure>(std::move(longer));
}

}  // namespace

FutureState& TaskLifecycle::submit_child(LocalTask& parent, client::Call&& call) {
  client::FutureTable& futures = context_.futures;
  if (parent.policy && parent.policy->setup != TaskId::none) futures.require_setup(call, parent.policy->setup);
  const TaskPath path = TaskTable::next_child_path(parent, call);
  const auto child_level = static_cast<std::uint8_t>(std::clamp<int>(parent.level + 1, level::nested, level::deepest));
  parent.stats->blocking_streak = 0;

  // The actor of an earlier try has had that try's calls, so this try gets a new one. It may outlive its parent.
  if (is_actor(call.policy))
    return futures.submit_to_scheduler(std::move(call),
                                       {.parent = reporter_.ensure_reported(*parent.future), .level = child_level});
  // A call that is made again has another result, so the tasks that take it are told apart by its id.
  const TaskPath path_as_input = is_actor_call(call.policy) ? TaskPath::none : path;
  if (parent.surviving_children) {
    const auto& survivors = parent.surviving_children->by_path;
    if (const auto survivor = survivors.find(path); survivor != survivors.end()) {
      FutureState& future = futures.acquire(survivor->second);
      future.path = path_as_input;
      futures.hold(future);
      futures.release_all(call.inputs);
      futures.release_all(call.futures);
      return future;
    }
  }
  // Only the scheduler knows where there are GPUs, memory and resources to spare, and what the checkpoint holds.
  const bool has_key = reporter_.checkpointing() && (call.function == nullptr || policy_of(call.policy).durable);
  if (has_key || is_join(function_id(call)) || (call.policy && !call.policy->needs.plain())) {
    FutureState& future = futures.submit_to_scheduler(
        std::move(call), {.parent = reporter_.ensure_reported(*parent.future), .path = path, .level = child_level});
    future.path = path_as_input;
    return future;
  }

  LocalTask& task = tasks_.add_child(parent, std::move(call), path, child_level);
  FutureState& future = *task.future;
  context_.outbox.arm_tick();
  if (parent.stopped()) {
    fail(task, make_failure(Failure::Kind::cancelled,
                            fmt::format("{} was cancelled with its parent, {}.", task.name(), parent.name())));
  } else {
    admit(task);
  }
  if (slots_.free_slots() > 0) dispatch();
  return future;
}

FutureState& TaskLifecycle::share_part(client::Call&& call) {
  const TaskPath path{call.hash | 1};
  LocalTask& task = tasks_.add_unreported(std::move(call), path);
  FutureState& future = *task.future;
  context_.outbox.arm_tick();
  admit(task);
  return future;
}

void TaskLifecycle::accept(TaskSpec& spec, List<LocalTask>& arrivals) {
  const bool is_call = is_actor_call(spec.policy);
  const TaskId actor = is_call ? spec.futures.back() : TaskId::none;
  if (is_call) spec.futures.pop_back();  // The scheduler keeps the actor for as long as it has calls.
  LocalTask& task = tasks_.add_assigned(spec);
  // The arguments of a setup or a call are not spilled, since it could not be sent again if the disk lost them.
  if (task.is_setup())
    setups_.add(spec.id);
  else if (task.arguments.size() > client::tiny_value_limit && !is_call)
    buffer_.add_arguments(task);
  if (task.needs_gpu()) gpu_.set_recalled(false);
  if (task.is_actor()) actors_.add(task);
  if (is_call) actors_.add_call(task, actor);
  if (task.list == nullptr) task.move_to(&arrivals);
}

void TaskLifecycle::begin(LocalTask& task) {
  // The actor has just left, and the scheduler will learn how.
  if (task.actor == nullptr && is_actor_call(task.policy)) return return_to_scheduler(task);
  // The scheduler may rerun a task for a value that it believes lost, while a replica was on its way to this worker.
  if (task.future->settled(true)) return complete(task);
  if (task.stats->function == nullptr) {
    if (task.stats->counts.function != FunctionId::scatter) {
      return fail(task,
                  make_failure(Failure::Kind::threw, fmt::format("worker {} does not have this task's function. If it "
                                                                 "is in a library that the program loads at run time, "
                                                                 "load that before weft::init.",
                                                                 context_.settings.name)));
    }
    context_.futures.set_value(*task.future, std::exchange(task.arguments, {}), std::exchange(task.futures, {}));
    return complete(task);
  }
  if (!crash_records_.empty()) {
    if (FailurePtr failure = crash_records_.apply_to(task, context_.settings.slots))
      return fail_visibly(task, std::move(failure));
  }
  if (task.inputs.empty())
    make_ready(task);
  else
    await_inputs(task);
}

void TaskLifecycle::await_inputs(LocalTask& task) {
  if (std::ranges::all_of(task.inputs, [](const FutureState* input) { return input->settled(true); }) ||
      std::ranges::any_of(task.inputs, &FutureState::failed)) {
    return on_unblocked(task);
  }
  task.watchers.reserve(task.inputs.size());  // Watchers are linked into lists, so they must not move.
  for (FutureState* input : task.inputs) {
    if (input->settled(true)) continue;
    tasks_.watch(task, *input);
    context_.futures.demand(*input, true);
    // The scheduler announces the result of a task on another worker only to the task's holders.
    if (input->status() == FutureState::Status::pending && input->producer == nullptr) {
      context_.futures.hold(*input);
      context_.outbox.flush();
    }
  }
  limiter_.need_next(task);
}

void TaskLifecycle::run_deferred() {
  do {
    while (LocalTask* task = tasks_.unblocked().front()) {
      task->move_to(nullptr);
      // A task that has waited here for a large value goes ahead of the queued tasks, which may each make another.
      const auto is_large = [](const FutureState* input) { return input->value.size() > negligible_input_bytes; };
      if (std::ranges::any_of(task->inputs, is_large)) task->level = std::max(task->level, level::reader);
      on_unblocked(*task);
    }
    while (LocalTask* task = actors_.begin_turn()) begin_turn(*task);
    if (LocalTask* task = gpu_.admissible()) grant_gpu(*task);
    dispatch();
  } while (tasks_.has_unblocked() || gpu_.admissible() != nullptr || actors_.has_due_turn());
  if (const LocalTask* task = gpu_.take_task_to_prefetch()) prefetch_to_gpu(*task);
  memory_.spill_if_needed();
  if (!context_.futures.fetches().empty()) context_.futures.start_fetches();
}

// The task's wait for its inputs, a setup, the GPU or a returned future is over.
void TaskLifecycle::on_unblocked(LocalTask& task) {
  if (task.stage == Stage::forwarding) {
    const FutureState& target = *task.target;
    if (target.failed()) return fail(task, passed_on(target.extra->failure, task, context_.settings.name));
    // The task will share the spilled value, and only a reported task can be computed again if the file is damaged.
    if (target.status() == FutureState::Status::spilled) reporter_.ensure_reported(*task.future);
    std::vector<FutureState*> inner{target.futures().begin(), target.futures().end()};
    for (FutureState* future : inner) client::FutureTable::retain(*future);
    context_.futures.set_value(*task.future, Value{target.value}, std::move(inner));
    return complete(task);
  }
  if (task.missing_inputs != 0 && !task.input_failed) return limiter_.continue_waiting(task);
  for (const FutureState* input : task.inputs) {
    if (input->failed()) return fail(task, input->extra->failure);
  }
  make_ready(task);
}

void TaskLifecycle::make_ready(LocalTask& task) {
  if ((task.policy || task.is_crash_suspect()) && !passes_setups(task)) return;
  const bool needs_gpu = task.needs_gpu();
  if (task.cpus == 0 && (!needs_gpu || gpu_.is_held_by(task))) return static_cast<void>(start(task));
  task.input_bytes = 0;
  for (const FutureState* input : task.inputs) task.input_bytes += input->value.size();
  if (task.input_bytes > negligible_input_bytes || needs_gpu)
    task.since = context_.host.now() + from_seconds(static_cast<double>(task.input_bytes) / transfer_bytes_per_second);
  else if (task.planned)
    task.since = context_.tick_time + min_planned_wait;
  if (needs_gpu && !gpu_.is_held_by(task)) {
    context_.outbox.arm_tick();
    return task.move_to(&gpu_.waiting());
  }
  slots_.enqueue(task);
}

// If this returns false, the task has failed or waits until the next setup finishes.
bool TaskLifecycle::passes_setups(LocalTask& task) {
  SetupQueue::Verdict verdict = setups_.check(task);
  if (!verdict.must_wait && !verdict.failure) return true;
  if (verdict.must_wait)
    task.move_to(&setups_.waiting());
  else
    fail(task, std::move(verdict.failure));
  return false;
}

void TaskLifecycle::grant_gpu(LocalTask& task) {
  task.move_to(nullptr);
  gpu_.admit(task);
  // A task that shares the GPU mostly waits for the kernels before its own, so it runs without a slot if none is free.
  if (gpu_.is_shared() && (task.cpus == 1 || !task.shares_gpu()) &&
      (task.cpus > slots_.free_slots() || !slots_.ready().empty() || slots_.next_resuming() != nullptr))
    task.cpus = 0;
  on_unblocked(task);
}

void TaskLifecycle::prefetch_to_gpu(const LocalTask& task) {
  if (task.stats->is_pipelined) return;  // A pipelined task starts early enough to upload its own inputs in time.
  std::vector<Bytes> blocks;
  for (const FutureState* input : task.inputs) {
    if (!input->has_value() || is_spilled(input->value) || has_device_blocks(input->value)) continue;
    blocks.insert(blocks.end(), input->value.blocks.begin(), input->value.blocks.end());
  }
  if (!blocks.empty()) context_.host.prefetch_to_gpu(task.stats->counts.function, blocks);
}

// Gives the free slots to tasks that resume, and then to ready tasks.
void TaskLifecycle::dispatch() {
  if (!slots_.resume_threads()) return;
  while (slots_.free_slots() > 0) {
    LocalTask* first = next_to_start();
    if (first == nullptr) return;
    const bool is_backfill = !slots_.has_slots_for(*first);
    LocalTask* task = is_backfill ? find_backfill(slots_, *first, context_.host.now()) : first;
    if (task == nullptr) return;
    if (is_backfill && limiter_.is_saturated() && limiter_.hold(*task)) continue;
    task = admission_.choose(*task);
    if (task == nullptr) return;
    if (start(*task)) task->thread->backfilled = is_backfill;
  }
}

// Returns the first ready task that is not held back to save threads. Held tasks come back before any root starts.
LocalTask* TaskLifecycle::next_to_start() {
  while (true) {
    LocalTask* task = slots_.next_ready();
    if (limiter_.is_saturated()) {
      if (task == nullptr || !limiter_.hold(*task)) return task;
    } else if (limiter_.has_held() && (task == nullptr || task->level < level::nested)) {
      limiter_.release_next();
    } else {
      return task;
    }
  }
}

// If this returns false, the task has failed or is held back.
bool TaskLifecycle::start(LocalTask& task) {
  if (slots_.start(task)) return true;
  if (task.stage == Stage::ready && limiter_.hold_for_lack_of_threads(task)) return false;
  fail(task, make_failure(Failure::Kind::unschedulable,
                          fmt::format("{} cannot start: worker {} has {} threads and the system gives it no more. "
                                      "Raise `ulimit -u` and `ulimit -v`, or let fewer tasks wait at once.",
                                      task.description(), context_.settings.name, slots_.thread_count())));
  return false;
}

void TaskLifecycle::on_outcome(LocalTask& task, Outcome&& outcome) {
  if (task.actor != nullptr && on_turn_outcome(task, outcome)) return;
  FutureState& future = *task.future;
  if (task.stopped()) outcome.failure = task.stop_reason;
  if (outcome.input_lost && !outcome.failure) return future.settled(true) ? complete(task) : return_to_scheduler(task);
  if (outcome.forwards && !outcome.failure && outcome.futures.empty()) {
    outcome.failure = make_failure(Failure::Kind::threw, task.description() + " returned an empty future.");
  }
  if (outcome.failure) {
    if (task.in_gang() && !future.settled(true)) {
      if (!task.stopped()) context_.outbox.report().member_failures.push_back({future.id, outcome.failure});
      return_to_scheduler(task);
    } else if (!task.has_retries_left() || future.settled(true)) {
      fail_visibly(task, std::move(outcome.failure));
    } else {
      return_to_scheduler(task, &Report::retries);
    }
    context_.futures.release_all(outcome.futures);
  } else if (outcome.forwards) {
    forward(task, *outcome.futures.front());
  } else {
    context_.futures.set_value(future, std::move(outcome.value), std::move(outcome.futures));
    complete(task);
  }
}

// Takes over the reference to `target`, the future that the task's code has returned.
void TaskLifecycle::forward(LocalTask& task, FutureState& target) {
  task.stage = Stage::forwarding;
  gpu_.release(task);
  task.target = &target;
  if (target.settled(true)) return on_unblocked(task);
  if (policy_of(task.policy).needs.reserves() || is_actor_call(task.policy)) {
    context_.outbox.report().forwarding.push_back(task.future->id);
    context_.outbox.flush();
  }
  TaskTable::stop_watching(task);
  tasks_.watch(task, target);
  limiter_.need_next(task);
  context_.futures.demand(target);
  reporter_.begin_wait(task);
  context_.outbox.flush_requests();
  if (task.future->has_id() || task.future->is_referenced()) return;
  ++task.stats->counts.cancelled;
  dispose(task);
}

void TaskLifecycle::fail(LocalTask& task, FailurePtr failure) {
  context_.futures.set_failure(*task.future, std::move(failure));
  complete(task);
}

// An unreported task is reported before it fails, so that the scheduler can show its message and its parents.
void TaskLifecycle::fail_visibly(LocalTask& task, FailurePtr failure) {
  FutureState& future = *task.future;
  if (future.has_id() || task.stopped()) return fail(task, std::move(failure));
  const ScopedReference reference{context_.futures, future};
  if (reporter_.sample_failure()) reporter_.ensure_reported(future);
  fail(task, std::move(failure));
}

void TaskLifecycle::fail_unschedulable_tasks() {
  std::vector<FutureState*> unschedulable = admission_.review();
  if (unschedulable.empty()) return;
  for (const FutureState* future : unschedulable) {
    LocalTask* task = task_of(*future);
    if (task != nullptr && task->stage == Stage::ready) fail_visibly(*task, admission_.out_of_memory(*task));
  }
  context_.futures.release_all(unschedulable);
  run_deferred();
  context_.outbox.flush();
}

// Ends a task whose future has its outcome. An unreported task stays while its future is referenced, since it may yet
// have to be reported.
void TaskLifecycle::complete(LocalTask& task) {
  client::FutureTable& futures = context_.futures;
  FutureState& future = *task.future;
  unlink(task);
  if (future.has_id()) {
    if (task.is_setup()) finish_setup(future);
    const ScopedReference reference{futures, future};
    futures.end_replication(future);
    pusher_.on_task_leaving(task);
    reporter_.report_result(future);
    return tasks_.destroy(task);
  }
  FunctionCounts& counts = task.stats->counts;
  if (!future.failed())
    ++counts.finished;
  else
    ++(future.extra->failure->kind == Failure::Kind::cancelled ? counts.cancelled : counts.failed);
  if (!future.is_referenced()) return dispose(task);
  if ((task.inputs.empty() && task.futures.empty()) || reporter_.needs_lineage(future)) return;
  const ScopedReference reference{futures, future};
  futures.release_all(task.inputs);
  futures.release_all(task.futures);
}

void TaskLifecycle::finish_setup(const FutureState& setup) {
  setups_.finish(setup.id, setup.failed() ? setup.extra->failure : nullptr);
  if (!setup.failed()) context_.futures.set_last_setup(setup.id);
  while (LocalTask* task = setups_.waiting().front()) task->move_to(&tasks_.unblocked());
}

void TaskLifecycle::return_to_scheduler(LocalTask& task, TaskIds Report::*list) {
  FutureState& future = *task.future;
  const bool is_wanted_here = future.is_referenced();
  const ScopedReference reference{context_.futures, future};
  const TaskId id = reporter_.ensure_reported(future);
  (context_.outbox.report().*list).push_back(id);
  if (task.needed) context_.outbox.report().needs.push_back(id);
  if (is_wanted_here) context_.futures.hold(future);  // The result must now come from the scheduler.
  future.stored = false;  // The scheduler has ignored any replica that arrived while the task was assigned here.
  pusher_.on_task_leaving(task);
  unlink(task);
  tasks_.destroy(task);
  context_.outbox.flush();
}

// Destroys the task, and its future too if nothing else keeps that.
void TaskLifecycle::dispose(LocalTask& task) {
  const ScopedReference reference{context_.futures, *task.future};
  unlink(task);
  tasks_.destroy(task);
}

void TaskLifecycle::check_invariants() const {
  tasks_.for_each_future([&](const FutureState& future) {
    const LocalTask* task = task_of(future);
    if (task == nullptr) return;
    const bool is_admitted = task->stage == Stage::ready || task->stage == Stage::running;
    WEFT_CHECK((is_admitted && task->needs_gpu()) == gpu_.is_held_by(*task));
    WEFT_CHECK(task->stage != Stage::blocked || task->list == nullptr || task->list == &gpu_.waiting() ||
               task->list == &setups_.waiting() || limiter_.holds(*task) ||
               (task->actor != nullptr && task->list == &task->actor->mailbox));
  });
  for (const LocalTask& task : setups_.waiting()) WEFT_CHECK(setups_.check(task).must_wait);
  WEFT_CHECK(gpu_.admissible() == nullptr);
  gpu_.check_invariants();
  // No task is held back while the worker is idle and could start it.
  WEFT_CHECK(!limiter_.has_held() || limiter_.is_saturated() || !slots_.holders().empty() ||
             slots_.next_ready() != nullptr || slots_.next_resuming() != nullptr);
}

}  // namespace weft::detail::worker
