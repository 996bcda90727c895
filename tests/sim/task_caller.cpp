#include "tests/sim/task_caller.hpp"

#include <cstring>

#include "common/memory/spilled_value.hpp"
#include "tests/sim/worker.hpp"

namespace sim {

TaskCaller::TaskCaller(Worker& own_worker, TaskThread& thread)
    : Caller{own_worker}, worker_{own_worker}, thread_{thread}, task_{*thread.top}, routine_{run()} {}

std::optional<Outcome> TaskCaller::step() {
  if (!resume(routine_)) return std::nullopt;
  Outcome outcome = routine_.await_resume();
  return worker_.alive ? std::optional{std::move(outcome)} : std::nullopt;
}

TaskId TaskCaller::identity() { return task_.actor != nullptr ? task_.actor->task->future->id : owner(); }

void TaskCaller::resume_after(Duration delay) { worker_.schedule_step(worker_.threads_[thread_.index], delay); }

void TaskCaller::stay_suspended() { ++worker_.threads_[thread_.index].generation; }

Routine<> TaskCaller::yield() {
  worker_.core_.yield(thread_, true);
  note("a task that polls yields its slot");
  co_await suspend();
}

Routine<> TaskCaller::park(client::Wait& wait, Time deadline) {
  if (!task_.stopped()) {
    worker_.core_.park(thread_, wait, deadline != never, deadline == never ? wait.sole_future() : nullptr);
    if (deadline != never) worker_.time_out_after(worker_.threads_[thread_.index], deadline - cluster.now());
    co_await suspend();
  }
  if (!wait.satisfied()) throw_if_stopped();
}

Routine<> TaskCaller::run_inline(FutureState& future) {
  if (worker_.core_.start_inline(thread_, future)) co_await suspend();
}

Routine<std::optional<Value>> TaskCaller::load(FutureState& future) {
  Worker::Thread& thread = worker_.threads_[thread_.index];
  std::optional<Value> value;
  while (thread.frames.back().being_read || future.has_value()) {
    value = worker_.take_value(thread, thread.frames.back(), future);
    if (value) break;
    co_await suspend();
  }
  co_return value;
}

FutureState& TaskCaller::start(Call&& call) { return worker_.core_.submit_child(task_, std::move(call)); }

void TaskCaller::stop(FutureState& future) { worker_.core_.cancel(future); }

Routine<Outcome> TaskCaller::run() {
  Outcome outcome;
  Returned returned;
  if (task_.is_actor() && task_.actor->instance.step >= ActorStep::save) {
    returned = end_object();
  } else {
    Invocation invocation;
    const bool has_arguments = co_await read_arguments(invocation);
    outcome.input_lost = !has_arguments;
    if (outcome.input_lost && is_actor_call(task_.policy)) oracle.actors.on_input_unreadable(owner());
    if (outcome.input_lost) co_return outcome;
    program_index = invocation.job.program;
    is_repeated = oracle.on_task_started(peer(), invocation.job.seed);
    try {
      returned = co_await invoke(invocation);
    } catch (const Raised& raised) {
      outcome.failure = raised.failure;
    }
    if (invocation.object != nullptr) {
      oracle.actors.on_call_returned(
          owner(), returned.forwards ? futures().ensure_id(*returned.datum.futures[0]) : TaskId::none);
    }
    if (task_.future->has_id()) release_holds(owner());
    oracle.on_task_ended(peer(), task_.future->id);
  }
  if (returned.crashes)
    cluster.kill(worker_, {WorkerExit::Cause::crashed, "crashed", "", {{task_.path, task_.position}}});
  outcome.value = std::move(returned.datum.value);
  outcome.forwards = returned.forwards;
  for (Reference& future : returned.datum.futures) outcome.futures.push_back(future.take());
  co_return outcome;
}

Routine<bool> TaskCaller::read_arguments(Invocation& invocation) {
  if (task_.arguments_spillable && is_spilled(task_.arguments)) {
    std::optional<Value> arguments = worker_.read(task_.arguments);
    if (!arguments) co_return false;
    task_.arguments = std::move(*arguments);
  }
  std::memcpy(static_cast<void*>(&invocation.job), task_.arguments.head.data(), sizeof(Job));
  for (FutureState* input : task_.inputs) {
    const std::optional<Value> value = co_await load(*input);
    if (!value) co_return false;
    invocation.inputs.push_back(number_in(*value));
    note("a call has a large input", is_actor_call(task_.policy) && value->size() > small_value_limit);
  }
  invocation.futures = task_.futures;
  invocation.attempt = task_.failures;
  invocation.has_gpu = task_.needs_gpu();
  co_return true;
}

Routine<Returned> TaskCaller::invoke(Invocation& invocation) {
  if (task_.is_actor() && task_.actor->instance.step == ActorStep::restore) {
    std::vector<Reference> peers;
    for (FutureState* future : invocation.futures) peers.push_back(copy(*future));
    note("an actor moves with a handle", !peers.empty());
    note("an actor moves with what it reserves", task_.policy->needs.reserves());
    oracle.actors.on_restored(owner(), peer(), invocation.job.number);
    keep_object(invocation.job, std::move(peers));
    co_return Returned{};
  }
  if (is_actor_call(task_.policy)) {
    ActorObject& object = *(invocation.object = static_cast<ActorObject*>(task_.actor->instance.object));
    oracle.actors.on_call_started(owner(), object.id, object.job.number);
    object.job.number = ActorOracle::next_state(object.job.number, owner());
  }
  Returned returned = co_await run_job(*this, invocation);
  if (!task_.is_actor()) co_return returned;
  invocation.job.number = returned.datum.number();
  oracle.actors.on_built(owner(), program(), peer(), task_.policy->actor_role != ActorRole::fixed,
                         invocation.job.number);
  keep_object(invocation.job, std::move(returned.datum.futures));
  co_return Returned{};
}

void TaskCaller::keep_object(Job job, std::vector<Reference> peers) {
  task_.actor->instance.object =
      &worker_.objects_.emplace(owner(), ActorObject{owner(), job, std::move(peers)}).first->second;
}

// A saved object is its job, with the state in it, and the handles that it keeps.
Returned TaskCaller::end_object() {
  const bool is_saved = task_.actor->instance.step == ActorStep::save;
  is_saved ? oracle.actors.on_saved(owner()) : oracle.actors.on_destroyed(owner());
  ActorObject object = std::move(worker_.objects_.extract(owner()).mapped());
  task_.actor->instance.object = nullptr;
  return is_saved ? Returned{{object.job.encoded(), std::move(object.peers)}} : Returned{};
}

}  // namespace sim
