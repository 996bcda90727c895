// Locks and semaphores: exclusion, order, the end of holds, and cycles.

#include <algorithm>
#include <future>
#include <mutex>

#include "tests/e2e/primitives/waits.hpp"
#include "tests/e2e/support/captured_errors.hpp"

namespace e2e {
namespace {

// The read and the write are separate requests, so additions get lost unless the lock excludes others.
void add_under(const weft::Lock& lock, const weft::Variable<long>& sum, long times) {
  for (long i = 0; i < times; ++i) {
    const std::lock_guard guard{lock};
    sum.set(sum.get() + 1);
  }
}
WEFT_TASK(add_under);

struct Locker {
  void add(const weft::Lock& lock, const weft::Variable<long>& sum, long times) {
    add_under(lock, sum, times);
    ++calls;
  }
  long take(const weft::Lock& lock) { return take_lock(lock) + ++calls; }

  long calls = 0;
};
WEFT_TASK(Locker::add);
WEFT_TASK(Locker::take);

void add_under_both(const weft::Lock& first, const weft::Lock& second, const weft::Variable<long>& sum) {
  for (int i = 0; i < 10; ++i) {
    const std::scoped_lock guard{first, second};
    sum.set(sum.get() + 1);
  }
}
WEFT_TASK(add_under_both);

void pass_through(const weft::Semaphore& semaphore, const weft::Queue<int>& inside, const weft::Event& gate) {
  const std::lock_guard guard{semaphore};
  inside.put(0);
  gate.wait();
}
WEFT_TASK(pass_through);

// Each of two tasks takes its first hold, and asks for the second once the other has its first too.
template <class Lockable>
bool take_two(const Lockable& first, const Lockable& second, int rank, double seconds) {
  const weft::Client client = weft::get_client();
  const std::lock_guard guard{first};
  weft::Event{client, std::to_string(rank)}.set();
  weft::Event{client, std::to_string(1 - rank)}.wait();
  if (seconds > 0) return std::unique_lock{second, std::chrono::duration<double>{seconds}}.owns_lock();
  return std::unique_lock{second}.owns_lock();
}
bool take_two_locks(const weft::Lock& first, const weft::Lock& second, int rank, double seconds) {
  return take_two(first, second, rank, seconds);
}
WEFT_TASK(take_two_locks);
bool take_twice(int rank, const weft::Semaphore& semaphore) { return take_two(semaphore, semaphore, rank, 0); }
WEFT_TASK(take_twice);

/// The text of the one failure among the tasks.
std::string sole_error_of(const std::vector<weft::Future<bool>>& tasks) {
  std::vector<std::string> errors;
  for (const weft::Future<bool>& task : tasks) {
    try {
      static_cast<void>(task.get());
    } catch (const weft::Unschedulable& error) {
      errors.emplace_back(error.what());
    }
  }
  REQUIRE(errors.size() == 1);
  return errors.front();
}

TEST_CASE_METHOD(Sandbox, "tasks, threads and actors exclude each other, and their operations are no tasks") {
  const bool in_process = GENERATE(false, true);
  const weft::Client client = start({.nworkers = 2, .nthreads = 2, .in_process = in_process});
  const weft::Lock lock{client, "sum"};
  const weft::Variable<long> sum{client, "sum"};
  sum.set(0);
  {
    const std::lock_guard guard{lock};
    for (const char* state : {"waiting", "finished", "failed", "cancelled"}) CHECK(task_count(client, state) == 0);
    await_task_count(client, "held", 0);
  }
  std::vector<weft::Future<void>> tasks;
  std::vector<std::future<void>> threads;
  for (int i = 0; i < 3; ++i) {
    tasks.push_back(client.submit(add_under, lock, sum, 20));
    tasks.push_back(client.actor<Locker>().call(&Locker::add, lock, sum, 20));
    threads.push_back(std::async(std::launch::async, add_under, lock, sum, 20));
  }
  client.gather(tasks);
  for (std::future<void>& thread : threads) thread.get();
  CHECK(sum.get() == 180);
  CHECK_THAT(client.scheduler_info(), !ContainsSubstring("weft::primitive"));
}

TEST_CASE_METHOD(Sandbox, "tasks on one slot that take two locks in either order with std::scoped_lock all get them") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock a{client, "a"};
  const weft::Lock b{client, "b"};
  const weft::Variable<long> sum{client, "sum"};
  sum.set(0);
  std::vector<weft::Future<void>> tasks;
  {
    const std::scoped_lock both{a, b};
    tasks = {client.submit(add_under_both, a, b, sum), client.submit(add_under_both, b, a, sum),
             client.submit(add_under_both, a, b, sum)};
    await_waiters(client, 2, "lock 'a'");
    await_waiters(client, 1, "lock 'b'");
  }
  client.gather(tasks);
  CHECK(sum.get() == 30);
}

TEST_CASE_METHOD(Sandbox, "the standard guards take locks and semaphores") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Lock a{client, "a"};
  const weft::Lock b{client, "b"};
  const weft::Variable<long> sum{client, "sum"};
  sum.set(0);
  client.gather({client.submit(add_under_both, a, b, sum), client.submit(add_under_both, b, a, sum),
                 client.submit(add_under_both, a, b, sum), client.submit(add_under_both, b, a, sum)});
  CHECK(sum.get() == 40);

  const weft::Semaphore two{client, "a", 2};
  const std::scoped_lock all{a, two};
  std::unique_lock second{two, std::try_to_lock};
  CHECK(second.owns_lock());
  CHECK(!std::unique_lock{two, std::try_to_lock}.owns_lock());
  CHECK(!std::unique_lock{two, 1ms}.owns_lock());
  CHECK(!std::unique_lock{two, std::chrono::system_clock::now() - 1h}.owns_lock());
  second.unlock();
  CHECK(second.try_lock_for(std::chrono::hours::max()));
}

TEST_CASE_METHOD(Sandbox, "waiters free the only slot, are explained, and get the lock in order") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock lock{client, "file"};
  lock.lock();
  std::vector<weft::Future<long>> waiters;
  for (long count = 1; count <= 5; ++count) {
    waiters.push_back(client.submit(take_lock, lock));
    await_waiters(client, count, "waiting for lock 'file', which a client holds; the first is task ");
  }
  CHECK(client.submit(inc, 1).get() == 2);
  await_task_count(client, "waiting", 0);
  await_task_count(client, "seceded", 5);
  const auto first_token = static_cast<long>(lock.fencing_token());
  lock.unlock();
  CHECK(take_lock(lock) == first_token + 6);
  CHECK(client.gather(waiters) == numbers(5, first_token + 1));
  await_task_count(client, "finished", 6);
}

TEST_CASE_METHOD(Sandbox, "a semaphore lets its count of tasks in, and refuses another count") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Semaphore licences{client, "licences", 3};
  const weft::Queue<int> inside{client, "inside"};
  const weft::Event gate{client, "gate"};
  std::vector<weft::Future<void>> tasks(8);
  for (weft::Future<void>& task : tasks) task = client.submit(pass_through, licences, inside, gate);
  await_waiters(client, 5, "and 2 more hold");
  await_waiters(client, 3, "event 'gate' to be set");
  CHECK(inside.size() == 3);
  CHECK_THAT(thrown_by<weft::Error>([&] { weft::Semaphore(client, "licences", 4).lock(); }),
             ContainsSubstring("semaphore 'licences' is in use with a count of 3, not 4"));
  CHECK_THAT(thrown_by<weft::Error>([&] { return weft::Semaphore(client, "s", -1); }), ContainsSubstring("is -1"));
  gate.set();
  client.gather(tasks);
  CHECK(inside.size() == 8);
  CHECK_THAT(client.scheduler_info(), !ContainsSubstring("weft::primitive"));
}

struct GuardKeeper {
  void begin(const weft::Lock& given) { guard = std::unique_lock{lock = given}; }
  void end() { guard = {}; }

  weft::Lock lock;
  std::unique_lock<weft::Lock> guard;
};
WEFT_TASK(GuardKeeper::begin);
WEFT_TASK(GuardKeeper::end);

TEST_CASE_METHOD(Sandbox, "a guard that an actor keeps after its call unlocks nothing, and does not crash the worker") {
  const CapturedErrors errors{path("errors")};
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock lock{client, "file"};
  const auto keeper = client.actor<GuardKeeper>();
  keeper.call(&GuardKeeper::begin, lock).get();
  errors.await("has returned without unlocking lock 'file'");
  const std::lock_guard guard{lock};
  CHECK_NOTHROW(keeper.call(&GuardKeeper::end).get());
  CHECK_FALSE(client.submit([](const weft::Lock& other) { return other.try_lock(); }, lock).get());
}

TEST_CASE_METHOD(Sandbox, "a hold ends with its task, and nobody else can end it") {
  const CapturedErrors errors{path("errors")};
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock lock{client, "file"};
  const auto keep = [](const weft::Lock& held, bool throws) {
    held.lock();
    if (throws) throw std::runtime_error{"broken"};
  };
  CHECK_THROWS_AS(client.with({.retries = 1}).submit(keep, lock, true).get(), weft::TaskFailed);
  client.submit(keep, lock, false).get();
  errors.await("has returned without unlocking lock 'file'");

  const weft::Event held{client, "held"};
  const weft::Future<long> holder = client.submit(hold_until, lock, held, weft::Event{client, "never"});
  held.wait();
  CHECK_THAT(thrown_by<weft::Error>([&] { lock.unlock(); }),
             ContainsSubstring("unlock was called for lock 'file', which this connection does not hold"));
  CHECK_THROWS_AS(lock.fencing_token(), weft::Error);
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit([](const weft::Lock& other) { other.unlock(); }, lock)),
             ContainsSubstring("which this task does not hold"));
  CHECK(!lock.try_lock());
  holder.cancel();
  CHECK(lock.try_lock_for(connect_timeout));
  CHECK_THAT(thrown_by<weft::Unschedulable>([&] { lock.lock(); }), ContainsSubstring("would wait for itself"));
  std::async(std::launch::async, [&] { lock.unlock(); }).get();
  CHECK(lock.try_lock());
}

TEST_CASE_METHOD(Sandbox, "cycles through locks, semaphores, children and actors are named") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Lock a{client, "a"};
  const weft::Lock b{client, "b"};
  const std::vector crossed{client.submit(take_two_locks, a, b, 0, 0), client.submit(take_two_locks, b, a, 1, 0)};
  const auto hold_and_wait = [](const weft::Lock& lock, const weft::Actor<Locker>& actor) {
    const std::lock_guard guard{lock};
    return (actor.valid() ? actor.call(&Locker::take, lock) : weft::get_client().submit(take_lock, lock)).get();
  };
  const weft::Actor<Locker> actor = client.actor<Locker>();
  const auto parent = client.submit(hold_and_wait, weft::Lock{client, "c"}, weft::Actor<Locker>{});
  const auto caller = client.submit(hold_and_wait, weft::Lock{client, "d"}, actor);
  const auto itself = client.submit(
      [](const weft::Lock& lock) {
        const std::lock_guard guard{lock};
        return take_lock(lock);
      },
      weft::Lock{client, "e"});

  CHECK_THAT(sole_error_of(crossed), ContainsSubstring("waits for lock 'a', which task ") &&
                                         ContainsSubstring("waits for lock 'b', which task ") &&
                                         ContainsSubstring("Take locks in the same order"));
  CHECK_THAT(error_of<weft::Unschedulable>(parent), ContainsSubstring("waits for lock 'c', which task "));
  CHECK_THAT(error_of<weft::Unschedulable>(caller),
             ContainsSubstring("Locker::take") && ContainsSubstring("waits for lock 'd', which task "));
  CHECK_THAT(error_of<weft::Unschedulable>(itself), ContainsSubstring("waits for lock 'e', which task "));
  CHECK(actor.call(&Locker::take, weft::Lock{client, "d"}).get() > 0);

  for (const char* name : {"0", "1"}) weft::Event{client, name}.clear();
  CHECK_THAT(sole_error_of(client.map(take_twice, {0, 1}, weft::Semaphore{client, "two", 2})),
             ContainsSubstring("waits for semaphore 'two', which task "));
}

TEST_CASE_METHOD(Sandbox, "a wait with a time limit is no part of a cycle") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Lock a{client, "a"};
  const weft::Lock b{client, "b"};
  // The limit is longer than it takes to find a cycle.
  CHECK(client.gather({client.submit(take_two_locks, a, b, 0, 0), client.submit(take_two_locks, b, a, 1, 1.2)}) ==
        std::vector{true, false});
}

}  // namespace
}  // namespace e2e
