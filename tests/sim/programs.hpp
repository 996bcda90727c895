#pragma once

#include "tests/sim/caller.hpp"

/// Random programs that use actors and primitives. Each is one thread of a client and the tasks that it submits. They
/// catch the failures that the oracle excuses, so they end whatever faults they meet.
namespace sim {

struct ActorObject {
  TaskId id;
  Job job;  ///< Its `number` is the object's state.
  std::vector<Reference> peers{};
};

/// What a task's code is given.
struct Invocation {
  Job job{};
  std::uint32_t attempt = 0;
  bool has_gpu = false;
  std::vector<std::uint64_t> inputs{};
  Futures futures{};
  ActorObject* object = nullptr;  ///< Set for a call.
};

struct Returned {
  Datum datum{encode(0, false)};
  bool forwards = false;  ///< The datum's only future is to give the task's value.
  bool crashes = false;
};

/// Runs the code of any role.
Routine<Returned> run_job(Caller& caller, const Invocation& invocation);

/// Submits a task that gives this number after a random time, as a small or a large value.
[[nodiscard]] Reference submit_echo(Caller& caller, std::uint64_t seed, std::uint64_t number,
                                    TaskPolicyPtr policy = {});
/// A time to compute. It is sometimes so long that the search for deadlocks looks at those who wait for it.
[[nodiscard]] Duration random_time(Random& random);
[[nodiscard]] inline TaskPolicyPtr shared(TaskPolicy policy) {
  return std::make_shared<const TaskPolicy>(std::move(policy));
}
[[noreturn]] void throw_as_planned();
/// Waits for each task, and reads its value.
Routine<> await_all(Caller& caller, const std::vector<Reference>& tasks);

/// A handle of one of the program's primitives.
class Primitive {
 public:
  /// `letter` tells the program's primitives apart. `limit` is a semaphore's count or a queue's capacity.
  Primitive(Caller& caller, PrimitiveKind kind, char letter, std::uint64_t limit = 0);

  using Answer = Routine<std::optional<Datum>>;

  Answer acquire(Duration patience = endless) const { return ask(PrimitiveOperation::acquire, {}, patience); }
  void release() const { caller_.unlock(kind_, name); }
  Answer get(Duration patience = endless) const { return ask(PrimitiveOperation::get, {}, patience); }
  Answer put(const Datum& datum, Duration patience = endless) const {
    return ask(PrimitiveOperation::put, datum, patience);
  }
  Answer set() const { return put({}); }
  Answer clear() const { return ask(PrimitiveOperation::clear, {}, endless); }
  Answer exchange(const Datum& expected, const Datum& desired) const;

  const std::string name;

 private:
  Answer ask(PrimitiveOperation operation, const Datum& datum, Duration patience, Digest expected = {}) const;

  Caller& caller_;
  PrimitiveKind kind_;
  std::uint64_t limit_;
};

// In actor_programs.cpp.

Routine<> actor_program(Caller& caller, std::uint64_t seed);
/// `peer` is null, or an actor that the new one keeps and calls.
[[nodiscard]] Reference make_actor(Caller& caller, std::uint64_t seed, TaskPolicy policy, FutureState* peer = nullptr);
[[nodiscard]] Reference call(Caller& caller, FutureState& actor, Job job, Futures futures = {},
                             const Futures& inputs = {}, bool may_not_run = false);
Routine<Returned> construct(Caller& caller, const Invocation& invocation);
Routine<Returned> update(Caller& caller, const Invocation& invocation);
Routine<Returned> build_actor(Caller& caller, const Invocation& invocation);
Routine<Returned> use_actor(Caller& caller, const Invocation& invocation);

// In primitive_programs.cpp.

Routine<> lock_program(Caller& caller, std::uint64_t seed);
Routine<> queue_program(Caller& caller, std::uint64_t seed);
Routine<> counter_program(Caller& caller, std::uint64_t seed);
/// Empties the queues and variables of all programs, once those have ended.
Routine<> clean_up(Caller& caller);
Routine<Returned> contend(Caller& caller, Job job);
Routine<Returned> produce(Caller& caller, Job job);
Routine<Returned> consume(Caller& caller, Job job);
Routine<Returned> open_gate(Caller& caller, Job job);
Routine<Returned> increment(Caller& caller, Job job);

// In cycle_programs.cpp.

Routine<> cycle_program(Caller& caller, std::uint64_t seed);
Routine<Returned> lock_both(Caller& caller, Job job);
Routine<Returned> hold_and_wait(Caller& caller, const Invocation& invocation);
Routine<Returned> lock_once(Caller& caller);
Routine<Returned> relay(Caller& caller, const Invocation& invocation);

}  // namespace sim
