// Programs that wait in a cycle through locks, semaphores or actors, which weft must end with Unschedulable.

#include <array>

#include "tests/sim/programs.hpp"

namespace sim {

using Role = Job::Role;

// Two tasks, numbered 0 and 1, each take their own lock and then the other's.
Routine<Returned> lock_both(Caller& caller, Job job) {
  const char own = job.number == 0 ? 'x' : 'y';
  const char other = job.number == 0 ? 'y' : 'x';
  const Primitive first{caller, PrimitiveKind::lock, own};
  const Primitive second{caller, PrimitiveKind::lock, other};
  const Primitive has_first{caller, PrimitiveKind::event, own};
  const Primitive other_has_first{caller, PrimitiveKind::event, other};
  co_await first.acquire();
  co_await has_first.set();
  co_await other_has_first.get();
  co_await second.acquire();
  co_return Returned{};
}

// Takes the only place of a semaphore, and waits for a child or a call that needs it too.
Routine<Returned> hold_and_wait(Caller& caller, const Invocation& invocation) {
  co_await lock_once(caller);
  const Job job{.role = Role::lock_once, .seed = invocation.job.seed + 1};
  const Reference other = invocation.futures.empty() ? caller.submit(job) : call(caller, *invocation.futures[0], job);
  co_await caller.get(*other);
  co_return Returned{};
}

Routine<Returned> lock_once(Caller& caller) {
  const Primitive semaphore{caller, PrimitiveKind::semaphore, 'z', 1};
  co_await semaphore.acquire();
  co_return Returned{};
}

// A call that calls the first of its actors, passes the rest on, and waits.
Routine<Returned> relay(Caller& caller, const Invocation& invocation) {
  const Futures& actors = invocation.futures;
  if (actors.empty()) co_return Returned{};
  const Reference next = call(caller, *actors.front(), {.role = Role::relay, .seed = invocation.job.seed + 1},
                              Futures(actors.begin() + 1, actors.end()));
  co_await caller.get(*next);
  co_return Returned{};
}

Routine<> cycle_program(Caller& caller, std::uint64_t seed) {
  constexpr std::array cycles{"a cycle of two locks is found", "a cycle of a task and its child is found",
                              "a cycle of a semaphore and an actor is found", "a cycle of one actor is found",
                              "a cycle of two actors is found"};
  Random random{seed};
  caller.program().has_cycle = true;
  const std::size_t shape = random.below(cycles.size());
  std::vector<Reference> actors;
  while (actors.size() < (shape < 2 ? 0U : shape < 4 ? 1U : 2U))
    actors.push_back(make_actor(caller, random.next(), {}));
  Futures handles;  // The first actor comes last.
  for (const Reference& actor : actors) handles.insert(handles.begin(), actor.get());

  std::vector<Reference> tasks;
  if (shape == 0) {
    for (std::uint64_t i = 0; i < 2; ++i) tasks.push_back(caller.submit({Role::lock_both, 0, random.next(), i}));
  } else if (shape <= 2) {
    tasks.push_back(caller.submit({.role = Role::hold_and_wait, .seed = random.next()}, {}, handles));
  } else {
    tasks.push_back(call(caller, *actors.front(), {.role = Role::relay, .seed = random.next()}, handles));
  }
  std::size_t victims = 0;
  for (const Reference& task : tasks) {
    const FailurePtr failure = co_await caller.failure_of(*task);
    victims += failure && failure->kind == Failure::Kind::unschedulable;
  }
  // The death of a worker may break the cycle before it has closed.
  require(victims == 1 || (victims == 0 && (caller.cluster.deaths() > 0 || caller.program().has_unbuildable_actor)),
          "a cycle has not ended with the failure of one task");
  note(cycles.at(shape), victims == 1);
}

}  // namespace sim
