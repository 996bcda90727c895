#include "scheduler/core/transitions/task_transitions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <span>
#include <string>

namespace weft::detail::scheduler {

using PinMode = Task::PinMode;

namespace {

// Counts a pending task that is about to end without a value.
void count_unfinished(const Task& task, bool is_cancelled) {
  if (task.already_counted || task.scattered()) return;
  ++(is_cancelled ? task.function->cancelled : task.function->failed);
  task.function->roots_cancelled += is_cancelled && task.is_root;
}

// Nobody may ever see the error of a call that only ActorTable refers to, although the actor's state lacks its effect.
// The loss of an actor has a warning of its own.
void warn_if_dropped(Outbox& outbox, const Task& call, const Failure& failure) {
  if (call.ref_count > 1 || failure.kind == Failure::Kind::cancelled || failure.kind == Failure::Kind::actor_lost)
    return;
  const std::uint64_t count = call.function->failed;
  if (!std::has_single_bit(count)) return;  // A million failures give twenty warnings.
  outbox.warn(fmt::format("{}, a call whose future was dropped, failed{}: {}", call.description(),
                          count > 1 ? fmt::format(", as {} calls of its function have", count) : "", failure.text));
}

}  // namespace

TaskTransitions::TaskTransitions(const Time& now, PassBudget& budget, PlanEvents& plan_events, Outbox& outbox,
                                 TaskGraph& graph, Families& families, WaitTable& waits, MemoryPolicy& memory,
                                 TaskStates& states, DetachedTasks& detached, FailureLog& failures, Drainer& drainer,
                                 Lineage& lineage, PayloadStore& payloads, ReplicaRepair& repair,
                                 SmallResults& small_results, TaskKeys& keys, CallTable& calls, SaveQueue& saves,
                                 GangTable& gangs, Assignments& assignments, EarlyResults& early_results,
                                 PriorityInheritance& inheritance, NeededTasks& needed, ActorTable& actors,
                                 PrimitiveTable& primitives, TakenItems& taken, ValueTransitions& values)
    : now_{now},
      budget_{budget},
      plan_events_{plan_events},
      outbox_{outbox},
      graph_{graph},
      families_{families},
      waits_{waits},
      memory_{memory},
      states_{states},
      detached_{detached},
      failures_{failures},

      drainer_{drainer},
      lineage_{lineage},
      payloads_{payloads},
      repair_{repair},
      small_results_{small_results},
      keys_{keys},
      calls_{calls},
      saves_{saves},
      gangs_{gangs},
      assignments_{assignments},
      early_results_{early_results},
      inheritance_{inheritance},
      needed_{needed},
      actors_{actors},
      primitives_{primitives},
      taken_{taken},
      values_{values} {}

// From waiting to ready.

void TaskTransitions::requeue(Task& task) {
  states_.set(task, TaskState::waiting);
  task.level = std::max(task.level, level::later_root);
  if (task.missing_inputs == 0 || task.is_first_of()) evaluate(task);
  graph_.queue_review(task);
}

void TaskTransitions::evaluate(Task& task) {
  if (task.needed) needed_.follow(task);
  if (task.is_first_of() && try_to_decide(task)) return;
  if (task.cache_role == Task::CacheRole::durable) return wait_for_call(task);
  if (task.in_gang() && task.gang() == nullptr) return recover_member(task);
  for (const Task* input : task.inputs()) {
    if (input->state == TaskState::failed) return fail(task, input->extra->failure);
  }
  for (Task* input : task.inputs()) {
    if (input->has_value()) continue;
    ++task.missing_inputs;
    input->dependents.push_back(task.id);
  }
  if (task.missing_inputs == 0 && task.is_join()) return finish_join_later(task);
  for (Task* input : task.inputs()) {
    if (memory_.is_large(*input)) expect_reader(*input, task);
  }
  if (task.missing_inputs != 0) {
    task.level = std::max(task.level, level::later_root);
    if (WorkerState* worker = assignments_.worker_to_follow(task))
      assignments_.assign(task, *worker);
    else
      plan_events_.waiting.push_back(task.id);
  } else if (task.policy && waits_for_actor(task)) {
    task.blocker = Task::Blocker::actor;
  } else if (!task.in_gang()) {
    states_.make_ready(task);
  } else if (const FailurePtr failure = gangs_.on_member_ready(task)) {
    fail(task, failure);
  }
}

// A saved actor that reserves nothing needs no worker until a call can start, so it keeps no Slurm job from ending.
bool TaskTransitions::waits_for_actor(Task& task) {
  if (task.is_actor_call()) {
    actors_.on_call_ready(task);
    return true;
  }
  if (task.policy->actor_role != ActorRole::saved) return false;
  Actor& actor = actors_.at(task);
  return actor.is_dispensable() && actors_.first_ready_call(actor) == nullptr;
}

// Call this before a pending task ends.
void TaskTransitions::leave_actor_table(Task& task) {
  if (task.is_actor()) actors_.on_unbuilt(actors_.at(task));
  if (!task.is_actor_call()) return;
  if (actors_.is_current(task)) waits_.erase(ActorTable::actor_of(task).id);
  actors_.on_call_ending(task);
}

// The member's worker was lost after the gang had ended, and before it had reported the member's result.
void TaskTransitions::recover_member(Task& member) {
  const std::unique_ptr<Value> result = std::move(member.extra->gang_result);
  if (!result) {
    return fail(member, make_failure(Failure::Kind::data_lost,
                                     fmt::format("{} lost its worker just after its gang had finished, and cannot be "
                                                 "run again by itself. Submit the gang again.",
                                                 member.description())));
  }
  payloads_.remove(member);
  states_.turn_into_data(member, std::move(*result), {});
  evaluate(member);
}

void TaskTransitions::wait_for_call(Task& task) {
  calls_.join(task);
  if (!task.awaited) return;
  if (const Task* runner = calls_.runner_for(task)) inheritance_.raise(*runner);
}

// The value of a `first_of` is the position of an input that has ended.
bool TaskTransitions::try_to_decide(Task& first_of) {
  const std::span<Task* const> inputs = first_of.inputs();
  const auto winner = std::ranges::find_if(inputs, &Task::has_outcome);
  if (winner == inputs.end()) return false;
  const auto position = static_cast<std::size_t>(winner - inputs.begin());
  first_of.payload = {Bytes{&position, sizeof position}};
  finish_join_later(first_of);
  return true;
}

// No worker ever sees a join, so the values of its inputs stay where they are. The join's review finishes it, because
// finishing it here would recurse along a chain of joins, which may have any length.
void TaskTransitions::finish_join_later(Task& join) {
  join.blocker = Task::Blocker::completion;
  graph_.queue_review(join);
}

void TaskTransitions::expect_reader(Task& value, Task& reader) {
  for (Task* promoted : memory_.expect_reader(value, reader)) states_.raise_level(*promoted, level::later_root);
}

// Success.

void TaskTransitions::finish_with_value(Task& task, Value value, TaskIds futures, const WorkerState* reporter) {
  graph_.pin_contents(task, std::move(futures));
  task.payload = std::move(value);
  finish(task, TaskState::done, reporter);
}

void TaskTransitions::finish_on_worker(Task& task, std::uint64_t size, TaskIds futures, WorkerState& worker) {
  if (task.missing_inputs != 0) stop_waiting_for_inputs(task);
  graph_.pin_contents(task, std::move(futures));
  task.ensure_extra().size = size;
  ReplicaManager::add(task, worker);
  finish(task, TaskState::stored, &worker);
}

// The task has run on pushed inputs that have not been reported. They may never be, and must not hold it up if it has
// to run again.
void TaskTransitions::stop_waiting_for_inputs(Task& task) {
  for (Task* input : task.inputs()) {
    const auto entry = std::ranges::find(input->dependents, task.id);
    if (entry == input->dependents.end()) continue;
    input->dependents.erase(entry);
    --task.missing_inputs;
  }
}

void TaskTransitions::finish_call_with_value(Key key, const Value& value, const TaskIds& futures) {
  CallTable::Call call = calls_.take(key);
  while (Task* task = calls_.pop_waiter(call)) {
    if (call.runner == nullptr) calls_.count_reuse();
    task->already_counted = true;
    finish_with_value(*task, value, futures);
  }
}

void TaskTransitions::finish_call_in_checkpoint(Key key, std::uint64_t size) {
  CallTable::Call call = calls_.take(key);
  while (Task* task = calls_.pop_waiter(call)) {
    calls_.count_reuse();
    task->already_counted = true;
    graph_.pin_contents(*task, {});
    task->ensure_extra().size = size;
    task->extra->in_checkpoint = true;
    finish(*task, TaskState::checkpointed, nullptr);
  }
}

void TaskTransitions::finish(Task& task, TaskState state, const WorkerState* reporter) {
  if (task.policy) leave_actor_table(task);
  if (task.family) taken_.take_over_from_children(task);
  states_.set(task, state);
  // A value in the scheduler cannot be lost.
  const bool keeps_lineage = state != TaskState::done && !task.is_unrepeatable();
  states_.set_pin_mode(task, keeps_lineage ? PinMode::lineage : PinMode::none);
  task.function->finished += !task.already_counted && !task.scattered();
  if (task.already_counted && task.is_root) ++task.function->roots_reused;
  if (state == TaskState::done) small_results_.add(task);
  if (state == TaskState::done && task.extra) task.extra->gang_result.reset();
  if (state == TaskState::stored) on_stored(task);
  if (task.detached) detached_.on_ended(task, nullptr);
  if (task.family) {
    families_.unlink_children(task);
    families_.on_child_finished(task);
  }
  outbox_.notify_holders(task, reporter);
  graph_.queue_review(task);
  if (task.needed) needed_.on_ended(task);
  std::vector<Task*> none_to_fail;
  wake_dependents(task.dependents, 0, nullptr, task.needed, none_to_fail);
  if (!task.is_runner()) return;
  saves_.save(task);
  if (state == TaskState::done) finish_call_with_value(keys_.at(task.id), task.payload, task.contained_futures());
}

void TaskTransitions::on_stored(Task& task) {
  MemoryPolicy::on_stored(task);
  if (memory_.is_large(task)) {
    for (const TaskId id : task.dependents) {
      Task* reader = graph_.find(id);
      if (reader != nullptr && reader->pending()) expect_reader(task, *reader);
    }
  }
  if (const std::unique_ptr<Value> result = std::move(task.extra->gang_result)) {
    payloads_.remove(task);
    states_.turn_into_data(task, std::move(*result), {});
  }
  repair_.watch(task);
}

// Tells the dependents, from index `next` on, that an input has a value or, if `failure` is set, has failed. The
// dependents that must fail too are added to `to_fail`.
void TaskTransitions::wake_dependents(Task::Dependents& dependents, std::size_t next, const FailurePtr& failure,
                                      bool was_needed, std::vector<Task*>& to_fail) {
  for (; next < dependents.size() && budget_.take_step(); ++next) {
    Task* dependent = graph_.find(dependents[next]);
    if (dependent == nullptr) continue;
    --dependent->missing_inputs;
    if (was_needed && dependent->needed) needed_.follow(*dependent);
    if (dependent->is_first_of()) {
      if (dependent->state == TaskState::waiting && dependent->blocker == Task::Blocker::none) evaluate(*dependent);
    } else if (failure && dependent->pending()) {
      to_fail.push_back(dependent);
    } else if (dependent->missing_inputs == 0 && dependent->state == TaskState::waiting) {
      evaluate(*dependent);
    } else if (dependent->missing_inputs == 0 && dependent->state == TaskState::assigned) {
      memory_.on_inputs_ready(*dependent);
      early_results_.release(*dependent);
    }
  }
  if (next == dependents.size()) return dependents.clear();
  deferred_.push_back({std::move(dependents), next, failure, was_needed});
  dependents.clear();  // NOLINT(bugprone-use-after-move): a moved inlined vector may keep its elements.
}

void TaskTransitions::continue_deferred() {
  DeferredDependents rest = std::move(deferred_.back());
  deferred_.pop_back();
  std::vector<Task*> to_fail;
  wake_dependents(rest.dependents, rest.next, rest.failure, rest.was_needed, to_fail);
  fail_each(std::move(to_fail), rest.failure);
}

// Failure.

void TaskTransitions::fail(Task& task, const FailurePtr& failure, const WorkerState* reporter) {
  // The failure of a request is thrown at its caller, who may handle it.
  if (failure->kind != Failure::Kind::cancelled && task.state != TaskState::failed && !task.is_request()) {
    const WorkerState* worker = reporter != nullptr ? reporter : task.worker();
    failures_.record(task, *failure, worker != nullptr ? worker->profile.name : "", now_);
  }
  fail_each({&task}, failure);
}

void TaskTransitions::fail_each(std::vector<Task*> to_fail, const FailurePtr& failure) {
  while (!to_fail.empty()) {
    Task& task = *to_fail.back();
    to_fail.pop_back();
    if (task.state == TaskState::failed) continue;
    if (task.worker() != nullptr) outbox_.to(*task.worker()).stops.push_back({task.id, failure});
    early_results_.release(task);
    if (task.pending()) count_unfinished(task, failure->kind == Failure::Kind::cancelled);
    if (task.pending() && task.is_actor_call()) warn_if_dropped(outbox_, task, *failure);
    if (task.pending() && task.policy) leave_actor_table(task);
    calls_.abandon_if_runner(task);
    states_.set(task, TaskState::failed);
    task.ensure_extra().failure = failure;
    if (task.detached) detached_.on_ended(task, failure.get());
    if (const std::shared_ptr<Gang> gang = task.extra->gang) fail_gang(*gang, failure, to_fail);
    states_.set_pin_mode(task, PinMode::none);
    graph_.unpin_contents(task);
    taken_.take_over_from_children(task);
    families_.unlink_children(task);
    waits_.erase(task.id);
    outbox_.notify_holders(task, nullptr);
    graph_.queue_review(task);
    if (task.needed) needed_.on_ended(task);
    wake_dependents(task.dependents, 0, failure, task.needed, to_fail);
  }
}

// Disbands the gang, and adds its members and their descendants to `to_fail`.
void TaskTransitions::fail_gang(Gang& gang, const FailurePtr& failure, std::vector<Task*>& to_fail) {
  gang.failure = failure;
  to_fail.insert(to_fail.end(), gang.members.begin(), gang.members.end());
  for (const Task* member : gang.members) {
    const std::vector<Task*> descendants = Families::pending_descendants(*member);
    to_fail.insert(to_fail.end(), descendants.begin(), descendants.end());
  }
  GangTable::disband(gang);
}

void TaskTransitions::cancel(Task& task, const FailurePtr& failure) {
  if (!task.pending()) return;
  // The task fails before its descendants. Otherwise it could get the failure of a child that it depends on instead.
  const std::vector<Task*> descendants = Families::pending_descendants(task);
  fail(task, failure);
  fail_descendants(descendants, task);
}

void TaskTransitions::cancel_descendants(Task& task) { fail_descendants(Families::pending_descendants(task), task); }

void TaskTransitions::fail_descendants(const std::vector<Task*>& descendants, const Task& ancestor) {
  if (descendants.empty()) return;
  const FailurePtr failure = ancestor_stopped(ancestor);
  for (Task* task : descendants) fail(*task, failure);
}

FailurePtr TaskTransitions::ancestor_stopped(const Task& ancestor) {
  return make_failure(Failure::Kind::cancelled,
                      fmt::format("the task was cancelled because its ancestor, {}, was stopped.", ancestor.name()));
}

// Reviews.

void TaskTransitions::review(Task& task) {
  if (task.gang() != nullptr) {
    if (GangTable::is_referenced(task)) return;
    return fail(task, make_failure(Failure::Kind::cancelled,
                                   task.name() + " was cancelled because the futures of its gang were dropped."));
  }
  if (task.ref_count == 0) {
    if (task.has_taken_items) taken_.pass_to_parent(task);
    free_unreferenced(task);
    if (task.lineage_ref_count == 0 && task.worker() == nullptr && !task.review_queued) return forget(task);
  } else if (task.blocker == Task::Blocker::completion) {
    finish(task, TaskState::done, nullptr);
  } else if (task.state == TaskState::released) {
    recompute(task);
  }
  lineage_.update(task);
  payloads_.update(task);
}

void TaskTransitions::free_unreferenced(Task& task) {
  if (task.state == TaskState::assigned) return task.is_actor() ? destroy_actor(task) : assignments_.withdraw(task);
  if (task.state == TaskState::stored) return values_.free_replicas(task);
  if (!task.pending()) return;
  count_unfinished(task, true);
  families_.unlink_children(task);
  states_.set_pin_mode(task, PinMode::lineage);
  calls_.abandon_if_runner(task);
  states_.set(task, TaskState::released);
}

void TaskTransitions::destroy_actor(Task& task) {
  task.assignment.withdrawn = actors_.at(task).is_leaving = true;
  outbox_.to(*task.worker()).actors_to_destroy.push_back(task.id);
}

// Runs a released task again, or fails it if it has no lineage.
void TaskTransitions::recompute(Task& task) {
  if (task.pin_mode == PinMode::lineage) {
    task.level = std::max(task.level, level::nested);  // Work that has already begun is waiting for the value.
    task.already_counted = task.is_data;
    // Data that was scattered to certain workers may outlive them.
    if (task.is_data) task.policy = policy_for_data(task, {});
    if (task.is_data && task.has_taken_items) taken_.take(task);  // The backup is placed, and no code runs.
    states_.set_pin_mode(task, PinMode::values);
    return requeue(task);
  }
  const std::string lost = task.scattered() ? task.description() : "the result of " + task.description();
  const char* reason = task.is_data                ? "the scheduler could not keep its own copy on disk"
                       : task.in_gang()            ? "a member of a gang cannot be run again by itself"
                       : task.is_actor_call()      ? "a call of an actor is never run again"
                       : task.may_hold_own_actor() ? "another try would build its actors anew"
                       : task.has_taken_items      ? "another try would not find the items that it took from queues"
                                              : "its lineage was dropped to stay within the scheduler's memory budget";
  fail(task, make_failure(Failure::Kind::data_lost,
                          fmt::format("{} is lost: every worker that had a copy has died, and {}. Call "
                                      "client.replicate on values that must outlive a worker.",
                                      lost, reason)));
}

void TaskTransitions::forget(Task& task) {
  if (task.is_actor()) actors_.remove(task);
  if (task.has_taken_items) taken_.take(task);
  if (OpenRequest* request = task.is_request() ? primitives_.find(task.id) : nullptr) primitives_.close(*request);
  states_.set_pin_mode(task, PinMode::none);
  graph_.unpin_contents(task);
  families_.unlink(task);
  lineage_.remove(task);
  payloads_.remove(task);
  if (task.state == TaskState::done) small_results_.remove(task);
  if (task.state == TaskState::evacuated) drainer_.on_evacuated_value_freed(task);
  keys_.remove(task);
  states_.remove(task);
  graph_.destroy(task);
}

}  // namespace weft::detail::scheduler
