// A program makes one actor, which may keep a second, and calls it from the client and from tasks.
//
// Only the first actor reserves anything, and nothing that the program waits for needs more than the GPU that this one
// lends. So the programs of a scenario, and its graph, can wait for each other but never in a cycle.

#include "common/base/hash.hpp"
#include "tests/sim/programs.hpp"

namespace sim {

using namespace std::chrono_literals;
using Role = Job::Role;

namespace {

TaskPolicy random_options(Caller& caller, Random& random) {
  const Features& features = caller.cluster.features;
  TaskPolicy policy;
  if (random.one_in(4)) policy.needs.actor_cpus = policy.needs.cpus = features.needs && random.one_in(2) ? 2 : 1;
  if (random.one_in(8)) policy.needs.memory = small_value_limit;
  if (features.needs && random.one_in(2)) policy.needs.gpus = 1;
  if (policy.needs.gpus != 0 && random.one_in(3)) policy.needs.gpu_memory = 1 + random.below(gpu_bytes);
  if (features.needs && random.one_in(4)) policy.needs.resources["inner"] = inner_amount / 2;
  if (features.needs && policy.needs.cpus == 1 && random.one_in(8)) policy.needs.workers = {"w1"};
  if (random.one_in(8)) policy.priority = 1;
  if (features.timeouts && random.one_in(4)) policy.timeout = 5ms;
  caller.program().has_timeouts |= policy.timeout != Duration{};
  note("an actor keeps slots", policy.needs.actor_cpus != 0);
  note("an actor keeps a resource", !policy.needs.resources.empty());
  return policy;
}

TaskPolicyPtr perhaps_durable(const Caller& caller, Random& random) {
  return caller.cluster.features.checkpoint && random.one_in(2) ? shared({.durable = true}) : nullptr;
}

Routine<> check_call(Caller& caller, FutureState& made) {
  try {
    const Datum result = co_await caller.get(made);
    caller.oracle.actors.check_result(made.id, result.number());
    note("a call has a large result", result.value.size() > small_value_limit);
  } catch (const Raised&) {
    caller.throw_if_stopped();
  }
}

// Equal calls, of this run or of the one before, must not stand in for each other in the checkpoint.
Routine<> check_durable_reader(Caller& caller, FutureState& made) {
  const Reference reader = caller.submit({.role = Role::echo}, shared({.durable = true}), {}, {&made});
  try {
    const Datum result = co_await caller.get(*reader);
    caller.oracle.actors.check_result(made.id, result.number());
    note("a durable task reads a call's result");
  } catch (const Raised&) {
    caller.throw_if_stopped();
  }
}

// The call's input, if it has one, is a task that has just been submitted or the caller's call before.
Reference make_random_call(Caller& caller, FutureState& actor, Random& random, FutureState* previous) {
  Job job{.role = Role::update, .seed = random.next(), .number = random.next()};
  const Futures own_handle = random.one_in(10) ? Futures{&actor} : Futures{};
  // The call may not run if its input fails, or if the caller is run again after the actor was destroyed.
  if (previous != nullptr && random.one_in(8)) return call(caller, actor, job, own_handle, {previous}, true);
  if (!random.one_in(4)) return call(caller, actor, job, own_handle, {}, caller.is_repeated);
  const Reference input = submit_echo(caller, random.next(), job.number);
  note("a call has a pending input");
  return call(caller, actor, job, own_handle, {input.get()}, caller.is_repeated || caller.cluster.lineage_is_at_risk());
}

Routine<> make_calls(Caller& caller, FutureState& actor, std::uint64_t seed) {
  Random random{seed};
  std::vector<Reference> calls;
  for (std::size_t left = 1 + random.below(8); left > 0; --left) {
    calls.push_back(make_random_call(caller, actor, random, calls.empty() ? nullptr : calls.back().get()));
    if (random.one_in(4)) {
      caller.oracle.actors.on_call_dropped(calls.back()->id);
      calls.pop_back();
    } else if (random.one_in(4)) {
      co_await check_call(caller, *calls.back());
    }
    if (random.one_in(3)) co_await caller.compute(random.up_to(10ms));
    if (!calls.empty() && random.one_in(60)) caller.cancel(*calls[random.below(calls.size())]);
  }
  for (const Reference& made : calls) {
    if (caller.cluster.features.checkpoint && random.one_in(4)) co_await check_durable_reader(caller, *made);
    co_await check_call(caller, *made);
  }
}

// Outlasts the time after which a worker without actors would be replaced.
Routine<> cancel_unresponsive_task(Caller& caller, FutureState& actor, Random& random) {
  const Job job{.role = Role::ignore_stop_flag, .seed = random.next()};
  const Reference task = random.one_in(3) ? call(caller, actor, job, {}, {}, true) : caller.submit(job);
  co_await caller.compute(50ms);
  // Nothing depends on the task, so its end excuses no other failure.
  const bool has_cancelled_others = caller.program().cancels;
  caller.cancel(*task);
  caller.program().cancels = has_cancelled_others;
  co_await caller.compute(8s);
}

}  // namespace

Reference make_actor(Caller& caller, std::uint64_t seed, TaskPolicy policy, FutureState* peer) {
  Random random{hash_pair(seed, 1)};
  policy.needs.is_actor = true;
  policy.actor_role = random.one_in(4) ? ActorRole::fixed : ActorRole::movable;
  policy.actor_salt = hash_pair(caller.cluster.random.next(), caller.cluster.run_number());
  // The job's number is that of the tries in which the constructor throws.
  const Job job{.role = Role::construct, .seed = seed, .number = random.one_in(10) ? 1U : 0U};
  policy.retries = random.one_in(3) ? 0 : 1;
  caller.program().has_unbuildable_actor |= job.number > policy.retries;
  Reference input;
  if (random.one_in(5)) input = submit_echo(caller, random.next(), 0);
  caller.program().has_unbuildable_actor |= input.get() != nullptr && caller.cluster.lineage_is_at_risk();
  return caller.submit(job, shared(std::move(policy)), peer != nullptr ? Futures{peer} : Futures{},
                       input.get() != nullptr ? Futures{input.get()} : Futures{});
}

Reference call(Caller& caller, FutureState& actor, Job job, Futures futures, const Futures& inputs, bool may_not_run) {
  futures.push_back(&actor);
  // A call inherits the durability of the task that makes it.
  TaskPolicyPtr policy = actor_call_policy();
  if (caller.is_durable()) {
    TaskPolicy inherited = *policy;
    inherited.durable = true;
    policy = shared(std::move(inherited));
  }
  Reference made = caller.submit(job, std::move(policy), futures, inputs);
  caller.oracle.actors.on_call_made(made->id, actor.id, caller.identity(), caller.program(), may_not_run);
  return made;
}

// The datum is the object: its state, and the handles that it keeps.
Routine<Returned> construct(Caller& caller, const Invocation& invocation) {
  Random random{invocation.job.seed};
  co_await caller.compute(random.up_to(random.one_in(4) ? 10ms : 100us));
  if (invocation.attempt < invocation.job.number) {
    note("a constructor throws");
    throw_as_planned();
  }
  Returned returned;
  returned.datum.value = encode(hash_pair(invocation.job.seed, caller.cluster.run_number()), false);
  for (FutureState* peer : invocation.futures) returned.datum.futures.push_back(caller.copy(*peer));
  co_return returned;
}

// A call. Its result is the state that it has left.
Routine<Returned> update(Caller& caller, const Invocation& invocation) {
  Random random{invocation.job.seed};
  const ActorObject& object = *invocation.object;
  const std::uint64_t state = object.job.number;
  if (random.one_in(2)) co_await caller.compute(random_time(random));
  caller.throw_if_stopped();
  if (random.one_in(25)) throw_as_planned();
  if (random.one_in(10)) {
    const Primitive lock{caller, PrimitiveKind::lock, 'a'};
    co_await lock.acquire();
    co_await caller.compute(random.up_to(1ms));
    lock.release();
  }

  Returned returned;
  returned.datum.value = encode(state, random.one_in(5));
  caller.program().has_large_call_results |= returned.datum.value.size() > small_value_limit;
  returned.crashes = caller.cluster.features.crashes && random.one_in(80);
  const Job next{.role = Role::update, .seed = random.next()};
  Reference other;
  if (!invocation.futures.empty()) {
    other = call(caller, *invocation.futures.front(), next);
    returned.forwards = true;  // It is a call of this same actor, so waiting for it would be a cycle.
  } else if (!object.peers.empty() && random.one_in(2)) {
    other = call(caller, *object.peers.front(), next);
    returned.forwards = random.one_in(3);
    if (!returned.forwards && random.one_in(2)) co_await check_call(caller, *other);
  } else if (random.one_in(invocation.has_gpu ? 3 : 6)) {
    const bool lends_gpu = invocation.has_gpu && random.one_in(2);
    other = submit_echo(caller, random.next(), state, lends_gpu ? shared({.needs = {.gpus = 1}}) : nullptr);
    returned.forwards = !lends_gpu && random.one_in(2);
    if (!returned.forwards) co_await caller.get(*other);
    note("a call waits for a task that needs a GPU", lends_gpu);
  }
  caller.program().has_large_call_results |= returned.forwards;
  if (returned.forwards) returned.datum.futures.push_back(std::move(other));
  co_return returned;
}

Routine<Returned> build_actor(Caller& caller, const Invocation& invocation) {
  Random random{invocation.job.seed};
  Returned returned;
  returned.datum.value = encode(0, random.one_in(3));
  FutureState* peer = invocation.futures.empty() ? nullptr : invocation.futures.front();
  const std::uint64_t seed = random.next();
  returned.datum.futures.push_back(make_actor(caller, seed, random_options(caller, random), peer));
  if (random.one_in(2)) co_await caller.compute(random.up_to(5ms));
  co_return returned;
}

// The handle is an argument, or else in a variable.
Routine<Returned> use_actor(Caller& caller, const Invocation& invocation) {
  Random random{invocation.job.seed};
  Reference actor;
  if (invocation.futures.empty()) {
    const Primitive variable{caller, PrimitiveKind::variable, 'h'};
    std::optional<Datum> handle = co_await variable.get(Duration{});
    if (!handle) throw_as_planned();  // The program has ended.
    actor = std::move(handle->futures.at(0));
    note("a handle passes through a variable");
  } else {
    actor = caller.copy(*invocation.futures.front());
  }
  std::vector<Reference> children;
  if (random.one_in(4))
    children.push_back(caller.submit({.role = Role::use_actor, .seed = random.next()}, {}, {actor.get()}));
  co_await make_calls(caller, *actor, random.next());
  co_await await_all(caller, children);
  Returned returned;
  returned.datum.value = encode(0, random.one_in(4));
  co_return returned;
}

Routine<> actor_program(Caller& caller, std::uint64_t seed) {
  Random random{seed};
  Reference peer;
  if (random.one_in(3)) peer = make_actor(caller, random.next(), {});
  Reference actor;
  const bool is_built_by_task = random.one_in(4);
  // If the client is killed, its variable keeps the actor, which must therefore reserve nothing.
  const bool is_published = !is_built_by_task && random.one_in(4);
  if (is_built_by_task) {
    const Job job{.role = Role::build_actor, .seed = random.next()};
    const Reference builder =
        caller.submit(job, perhaps_durable(caller, random), peer.get() != nullptr ? Futures{peer.get()} : Futures{});
    Datum built = co_await caller.get(*builder);
    actor = std::move(built.futures.at(0));
    note("a task returns a handle");
  } else {
    const std::uint64_t actor_seed = random.next();
    actor = make_actor(caller, actor_seed, is_published ? TaskPolicy{} : random_options(caller, random), peer.get());
  }
  peer.reset();

  const Primitive variable{caller, PrimitiveKind::variable, 'h'};
  if (is_published) {
    Datum handle;
    handle.futures.push_back(caller.copy(*actor));
    caller.oracle.primitives.add_variable(variable.name);
    co_await variable.put(handle);
  }
  std::vector<Reference> users;
  for (std::size_t left = random.below(4); left > 0; --left) {
    const Job job{.role = Role::use_actor, .seed = random.next()};
    users.push_back(
        caller.submit(job, perhaps_durable(caller, random), is_published ? Futures{} : Futures{actor.get()}));
  }
  co_await make_calls(caller, *actor, random.next());
  if (!users.empty() && random.one_in(10)) caller.cancel(*users.front());

  if (caller.cluster.features.timeouts && random.one_in(2)) co_await cancel_unresponsive_task(caller, *actor, random);
  if (random.one_in(2)) {
    co_await caller.compute(random.one_in(2) ? 3500ms : random.up_to(60ms));
    co_await make_calls(caller, *actor, random.next());
  }
  actor.reset();
  co_await await_all(caller, users);
  if (is_published) co_await variable.clear();
}

}  // namespace sim
