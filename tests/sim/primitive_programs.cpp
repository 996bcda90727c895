// Programs whose tasks contend for a lock or a semaphore, pass items through a queue, or count in a variable.

#include <algorithm>

#include "tests/sim/programs.hpp"

namespace sim {

using namespace std::chrono_literals;
using Role = Job::Role;

namespace {

Duration random_patience(Random& random) {
  if (random.one_in(2)) return endless;
  return random.one_in(4) ? Duration{} : 1us + random.up_to(random.one_in(2) ? 1ms : 8ms);
}

TaskPolicyPtr random_options(Caller& caller, Random& random) {
  if (caller.cluster.features.timeouts && random.one_in(6)) {
    caller.program().has_timeouts = true;
    return shared({.retries = random.one_in(2) ? 1U : 0U, .timeout = 3ms});
  }
  return random.one_in(4) ? shared({.retries = 1}) : nullptr;
}

bool have_ended(const std::vector<Reference>& tasks) {
  return std::ranges::all_of(tasks, [](const Reference& task) { return task->settled(false); });
}

// Some data have a future inside, whose value is the same number.
Datum random_datum(Caller& caller, Random& random, std::uint64_t number) {
  Datum datum{encode(number, random.one_in(5))};
  if (random.one_in(4)) datum.futures.push_back(submit_echo(caller, random.next(), number));
  return datum;
}

Routine<> check_futures_in(Caller& caller, const Datum& datum, const char* situation) {
  for (const Reference& future : datum.futures) {
    try {
      const Datum inside = co_await caller.get(*future);
      require(inside.number() == datum.number(), "a future inside a primitive has the wrong value");
      note(situation);
    } catch (const Raised&) {
      caller.throw_if_stopped();
    }
  }
}

Routine<> put_item(Caller& caller, const Primitive& queue, Random& random, Duration patience) {
  const Datum item = random_datum(caller, random, caller.oracle.primitives.offer_item(queue.name));
  const std::optional<Datum> answer = co_await queue.put(item, patience);
  caller.oracle.primitives.on_put_answered(item.number(), answer.has_value());
  note("a queue is full", !answer);
}

Routine<bool> take_item(Caller& caller, const Primitive& queue, Duration patience) {
  const std::optional<Datum> item = co_await queue.get(patience);
  if (!item) co_return false;
  caller.oracle.primitives.on_taken(queue.name, item->number(), caller.peer(), caller.owner());
  co_await check_futures_in(caller, *item, "a future is read from a queue");
  co_return true;
}

// A task that polls blocks in the end. While it keeps its worker busy, the scheduler may send that no other task, and
// the worker may start no further root.
Routine<> pass_gate(Caller& caller, Random& random) {
  const Primitive gate{caller, PrimitiveKind::event, 'g'};
  const Duration patience = random_patience(random);
  for (Duration pause = 100us;; pause *= 2) {
    const Duration limit = pause < 500ms ? patience : endless;
    const std::optional<Datum> answer = co_await gate.get(limit);
    if (answer) break;
    co_await caller.compute(pause);
    co_await caller.yield();
    caller.throw_if_stopped();
  }
  require(caller.program().has_set_event, "a wait has ended before its event was set");
}

}  // namespace

// The job's number is the count of the semaphore, or zero for a lock.
Routine<Returned> contend(Caller& caller, Job job) {
  Random random{job.seed};
  const Primitive lock{caller, job.number == 0 ? PrimitiveKind::lock : PrimitiveKind::semaphore, 'l', job.number};
  std::vector<Reference> children;
  if (random.one_in(4)) children.push_back(caller.submit({Role::contend, 0, random.next(), job.number}));
  for (std::size_t left = 1 + random.below(3); left > 0; --left) {
    const std::optional<Datum> hold = co_await lock.acquire(random_patience(random));
    if (!hold) continue;
    co_await caller.compute(random_time(random));
    if (caller.owner() != TaskId::none && random.one_in(5)) {
      const Reference child = submit_echo(caller, random.next(), 0);
      co_await caller.get(*child);
    }
    if (caller.owner() != TaskId::none && children.empty() && random.one_in(8)) co_return Returned{};
    lock.release();
  }
  co_await await_all(caller, children);
  co_return Returned{};
}

Routine<> lock_program(Caller& caller, std::uint64_t seed) {
  Random random{seed};
  const std::uint64_t count = random.one_in(2) ? 0 : 1 + random.below(3);
  std::vector<Reference> tasks;
  for (std::size_t left = 2 + random.below(5); left > 0; --left) {
    const Job job{Role::contend, 0, random.next(), count};
    tasks.push_back(caller.submit(job, random_options(caller, random)));
  }
  const Job own{Role::contend, 0, random.next(), count};
  if (random.one_in(2)) co_await contend(caller, own);
  while (random.one_in(3)) {
    co_await caller.compute(random.up_to(5ms));
    caller.cancel(*tasks[random.below(tasks.size())]);
  }
  co_await await_all(caller, tasks);
}

// For this and the next, the job's number is the capacity of the queue, or zero.
Routine<Returned> produce(Caller& caller, Job job) {
  Random random{job.seed};
  const Primitive queue{caller, PrimitiveKind::queue, 'q', job.number};
  for (std::size_t left = 1 + random.below(6); left > 0; --left) {
    if (random.one_in(2)) co_await caller.compute(random.up_to(4ms));
    co_await put_item(caller, queue, random, random_patience(random));
  }
  co_return Returned{};
}

Routine<Returned> consume(Caller& caller, Job job) {
  Random random{job.seed};
  const Primitive queue{caller, PrimitiveKind::queue, 'q', job.number};
  bool may_block = false;
  for (std::size_t left = 1 + random.below(5); left > 0; --left) {
    const Duration patience = random_patience(random);
    may_block |= patience == endless;
    co_await take_item(caller, queue, patience);
    if (random.one_in(3)) co_await caller.compute(random.up_to(4ms));
  }
  // A large result may be computed again after the client has stopped adding items.
  Returned returned;
  returned.datum.value = encode(0, !may_block);
  co_return returned;
}

// The client takes items while producers are at work, and then adds items until the consumers have enough.
Routine<> queue_program(Caller& caller, std::uint64_t seed) {
  Random random{seed};
  const std::uint64_t capacity = random.below(3);
  const Primitive queue{caller, PrimitiveKind::queue, 'q', capacity};
  const auto submit_some = [&](Role role, std::size_t count) {
    std::vector<Reference> tasks;
    while (tasks.size() < count) {
      const Job job{role, 0, random.next(), capacity};
      tasks.push_back(caller.submit(job, random_options(caller, random)));
    }
    return tasks;
  };
  const std::vector<Reference> consumers = submit_some(Role::consume, 1 + random.below(4));
  const std::vector<Reference> producers = submit_some(Role::produce, random.below(3));
  const bool cancels = random.one_in(2);
  for (Duration pause = 2ms; !have_ended(producers) || !have_ended(consumers);
       pause = std::min<Duration>(pause * 5 / 4, 1s)) {
    co_await caller.compute(random.up_to(pause));
    if (cancels && random.one_in(2)) {
      const std::vector<Reference>& tasks = producers.empty() || !random.one_in(6) ? consumers : producers;
      caller.cancel(*tasks[random.below(tasks.size())]);
      co_await caller.compute(random.up_to(100us));  // The next item may cross with the stop.
    }
    if (have_ended(producers))
      co_await put_item(caller, queue, random, Duration{});
    else
      co_await take_item(caller, queue, random.up_to(1ms));
  }
  co_await await_all(caller, producers);
  co_await await_all(caller, consumers);
}

Routine<Returned> open_gate(Caller& caller, Job job) {
  Random random{job.seed};
  const Primitive gate{caller, PrimitiveKind::event, 'g'};
  co_await caller.compute(random_time(random));
  caller.program().has_set_event = true;
  co_await gate.set();
  co_return Returned{};
}

Routine<Returned> increment(Caller& caller, Job job) {
  Random random{job.seed};
  co_await pass_gate(caller, random);
  const Primitive counter{caller, PrimitiveKind::variable, 'c'};
  std::optional<Datum> seen = co_await counter.get();
  for (std::size_t left = 1 + random.below(3); left > 0;) {
    caller.throw_if_stopped();
    co_await check_futures_in(caller, *seen, "a future is read from a variable");
    const std::uint64_t expected = seen->number();
    Datum desired = random_datum(caller, random, expected + 1);
    caller.oracle.primitives.on_exchange_sent(counter.name);
    seen = co_await counter.exchange(*seen, desired);
    caller.oracle.primitives.on_exchange_answered(counter.name, expected, seen->number() == expected);
    if (seen->number() != expected) continue;
    --left;
    seen = std::move(desired);
  }
  co_return Returned{};
}

// The tasks start to count when an event is set, by a task that is submitted after them all.
Routine<> counter_program(Caller& caller, std::uint64_t seed) {
  Random random{seed};
  const Primitive counter{caller, PrimitiveKind::variable, 'c'};
  caller.oracle.primitives.add_variable(counter.name);
  const Datum zero = random_datum(caller, random, 0);
  co_await counter.put(zero);
  std::vector<Reference> tasks;
  for (std::size_t left = 2 + random.below(4); left > 0; --left)
    tasks.push_back(caller.submit({.role = Role::increment, .seed = random.next()}));
  tasks.push_back(caller.submit({.role = Role::open_gate, .seed = random.next()}));
  const Job own{.role = Role::increment, .seed = random.next()};
  if (random.one_in(2)) co_await increment(caller, own);
  if (random.one_in(4)) caller.cancel(*tasks.front());
  co_await await_all(caller, tasks);
}

Routine<> clean_up(Caller& caller) {
  // A task that was cancelled may yet start on a frozen worker, or give an item back.
  do {
    co_await caller.compute(3s);
  } while (caller.oracle.has_running_tasks());
  co_await caller.compute(1s);

  // A primitive's name is a letter and the index of its program.
  const auto join_program_of = [&](const std::string& name) {
    caller.program_index = static_cast<std::uint32_t>(std::stoul(name.substr(1)));
  };
  const std::vector<std::string> queues = caller.oracle.primitives.queue_names();
  for (const std::string& name : queues) {
    join_program_of(name);
    const Primitive queue{caller, PrimitiveKind::queue, name[0]};
    for (bool has_more = true; has_more;) has_more = co_await take_item(caller, queue, Duration{});
  }
  const std::vector<std::string> variables = caller.oracle.primitives.variable_names();
  for (const std::string& name : variables) {
    join_program_of(name);
    const Primitive variable{caller, PrimitiveKind::variable, name[0]};
    if (name[0] == 'c') {
      const std::optional<Datum> last = co_await variable.get(Duration{});
      caller.oracle.primitives.check_final_count(name, last ? last->number() : 0);
      if (last) co_await check_futures_in(caller, *last, "a future is read from a variable");
    }
    co_await variable.clear();
  }
}

}  // namespace sim
