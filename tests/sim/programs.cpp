#include "tests/sim/programs.hpp"

namespace sim {

using namespace std::chrono_literals;

namespace {

// Gives its input, or else its job's number.
Routine<Returned> echo(Caller& caller, const Invocation& invocation) {
  Random random{invocation.job.seed};
  co_await caller.compute(random.up_to(random.one_in(4) ? 15ms : 300us));
  Returned returned;
  returned.datum.value =
      encode(invocation.inputs.empty() ? invocation.job.number : invocation.inputs.front(), random.one_in(2));
  co_return returned;
}

Routine<Returned> ignore_stop_flag(Caller& caller) {
  for (const Time end = caller.cluster.now() + 7s; caller.cluster.now() < end;) co_await caller.compute(1s);
  co_return Returned{};
}

}  // namespace

Routine<Returned> run_job(Caller& caller, const Invocation& invocation) {
  using Role = Job::Role;
  switch (invocation.job.role) {
    case Role::echo:
      return echo(caller, invocation);
    case Role::ignore_stop_flag:
      return ignore_stop_flag(caller);
    case Role::construct:
      return construct(caller, invocation);
    case Role::update:
      return update(caller, invocation);
    case Role::build_actor:
      return build_actor(caller, invocation);
    case Role::use_actor:
      return use_actor(caller, invocation);
    case Role::contend:
      return contend(caller, invocation.job);
    case Role::produce:
      return produce(caller, invocation.job);
    case Role::consume:
      return consume(caller, invocation.job);
    case Role::open_gate:
      return open_gate(caller, invocation.job);
    case Role::increment:
      return increment(caller, invocation.job);
    case Role::lock_both:
      return lock_both(caller, invocation.job);
    case Role::hold_and_wait:
      return hold_and_wait(caller, invocation);
    case Role::lock_once:
      return lock_once(caller);
    case Role::relay:
      break;
  }
  return relay(caller, invocation);
}

Reference submit_echo(Caller& caller, std::uint64_t seed, std::uint64_t number, TaskPolicyPtr policy) {
  return caller.submit({.role = Job::Role::echo, .seed = seed, .number = number}, std::move(policy));
}

Duration random_time(Random& random) {
  return random.up_to(random.one_in(60) ? 1500ms : random.one_in(4) ? 10ms : 1ms);
}

void throw_as_planned() { throw Raised{make_failure(Failure::Kind::threw, planned_failure)}; }

Routine<> await_all(Caller& caller, const std::vector<Reference>& tasks) {
  for (const Reference& task : tasks) co_await caller.failure_of(*task);
}

Primitive::Primitive(Caller& caller, PrimitiveKind kind, char letter, std::uint64_t limit)
    : name{letter + std::to_string(caller.program_index)}, caller_{caller}, kind_{kind}, limit_{limit} {}

Primitive::Answer Primitive::exchange(const Datum& expected, const Datum& desired) const {
  TaskIds ids;
  for (const Reference& future : expected.futures) ids.push_back(future->id);
  return ask(PrimitiveOperation::exchange, desired, endless, digest_of_value(expected.value, ids));
}

Primitive::Answer Primitive::ask(PrimitiveOperation operation, const Datum& datum, Duration patience,
                                 Digest expected) const {
  Futures inside;
  for (const Reference& future : datum.futures) inside.push_back(future.get());
  return caller_.request({.kind = kind_,
                          .operation = operation,
                          .limit = limit_,
                          .expected = expected,
                          .name = name,
                          .value = datum.value},
                         std::move(inside), patience);
}

}  // namespace sim
