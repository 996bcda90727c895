// Tasks that crash, overrun, wait in a cycle or never stop coming.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "bench/process_tree.hpp"
#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/support/e2e.hpp"
#include "tests/support/sanitizers.hpp"

namespace e2e {
namespace {

long crash_with(int signal, const Tally& runs) {
  runs.add();
  return std::raise(signal);
}
WEFT_TASK(crash_with);

long overflow_stack(long depth) {
  const volatile long frame = depth;
  return depth < 0 ? 0 : overflow_stack(depth + 1) + frame;
}
WEFT_TASK(overflow_stack);

long leave_process() { std::_Exit(3); }
WEFT_TASK(leave_process);

std::string watch_child_crash(const Tally& runs) {
  return error_of<weft::TaskCrashed>(weft::get_client().submit(crash_with, SIGSEGV, runs));
}
WEFT_TASK(watch_child_crash);

long hoard(const Tally& gate) {
  const std::string pile(400 * mebibyte, 'x');
  gate.await();
  return pile.back();
}
WEFT_TASK(hoard);

long parent_of_two(const Tally& started, const Tally& gate) {
  const weft::Client client = weft::get_client();
  const auto here = on(client, "w-0").submit(heed_stop, started, gate);
  const auto there = on(client, "w-1").submit(heed_stop, started, gate);
  const auto queued = client.submit(counted, client.submit(add, here, there), started);
  return here.get() + queued.get();
}
WEFT_TASK(parent_of_two);

long overrun_once(const Tally& started, const Tally& gate) {
  return weft::this_task::attempt() == 0 ? heed_stop(started, gate) : weft::this_task::attempt();
}
WEFT_TASK(overrun_once);

long take_a_while() {
  std::this_thread::sleep_for(800ms);
  return 1;
}
WEFT_TASK(take_a_while);

long await_slow_children() {
  const weft::Client client = weft::get_client();
  const long on_this_stack = on(client, "w-0").submit(take_a_while).get();
  return on_this_stack + on(client, "w-1").submit(take_a_while).get();
}
WEFT_TASK(await_slow_children);

// A task can come by a future of its own dependent only through a back door such as this.
std::mutex mailbox_mutex;
weft::Future<long>* mailbox = nullptr;

void post(weft::Future<long> future, const Tally& posted, const Tally& taken) {
  {
    const std::lock_guard lock{mailbox_mutex};
    mailbox = &future;
  }
  posted.add();
  taken.await();
}
WEFT_TASK(post);

long chicken(const Tally& posted, const Tally& taken) {
  posted.await();
  std::unique_lock lock{mailbox_mutex};
  const weft::Future<long> future = *std::exchange(mailbox, nullptr);
  lock.unlock();
  taken.add();
  return future.get();
}
WEFT_TASK(chicken);

long egg(const weft::Future<long>& future) { return future.get(); }
WEFT_TASK(egg);

long crosswise(const std::string& wanted, const Tally& arrived) {
  arrived.add();
  arrived.await(2);
  return weft::get_client().with({.resources = {{wanted, 1}}}).submit(inc, 1).get();
}
WEFT_TASK(crosswise);

long sink(long depth) { return depth == 0 ? 0 : weft::get_client().submit(sink, depth - 1).get() + 1; }
WEFT_TASK(sink);

std::vector<long> next_state(std::vector<long> state, const std::string& /*ballast*/) {
  ++state[0];
  return state;
}
WEFT_TASK(next_state);

TEST_CASE_METHOD(Sandbox, "an aborting task among 200 good ones fails alone and names its signal and host") {
  const weft::Client client = local_cluster(2, 1);
  const auto before = client.map(inc, numbers(100, 0));
  const weft::Future<long> bad = client.submit(crash_with, SIGABRT, tally("runs"));
  const auto after = client.map(inc, numbers(100, 100));
  const std::string error = error_of<weft::TaskCrashed>(bad);
  CHECK_THAT(error, ContainsSubstring("crash_with") && ContainsSubstring("SIGABRT") && ContainsSubstring(host_name()));
  CHECK_THAT(lower_case(error), ContainsSubstring("backtrace"));
  CHECK(tally("runs").count() == 3);
  CHECK(client.gather(before) == numbers(100, 1));
  CHECK(client.gather(after) == numbers(100, 101));
  CHECK_THROWS_AS(client.submit(inc, bad).get(), weft::TaskCrashed);
}

TEST_CASE_METHOD(Sandbox, "a task that overflows its stack or exits the process has crashed") {
  const weft::Client client = local_cluster(1, 1);
  CHECK_THAT(error_of<weft::TaskCrashed>(client.submit(overflow_stack, 0)),
             ContainsSubstring("overflow_stack") && ContainsSubstring("SIGSEGV"));
  CHECK_THAT(error_of<weft::TaskCrashed>(client.submit(leave_process)),
             ContainsSubstring("leave_process") && ContainsSubstring("status 3"));
  CHECK(client.submit(inc, 1).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "a child that crashes on its parent's stack gives the parent its error") {
  const weft::Client client = local_cluster(1, 1);
  CHECK_THAT(client.submit(watch_child_crash, tally("runs")).get(),
             ContainsSubstring("crash_with") && ContainsSubstring("SIGSEGV"));
  CHECK(tally("runs").count() == 3);
}

TEST_CASE_METHOD(Sandbox, "a bystander in the process of a crashing task is not charged") {
  const weft::Client client = local_cluster(1, 2);
  const weft::Future<long> bystander = client.submit(hold, tally("started"), tally("gate"));
  await_task_count(client, "running", 1);  // So that the scheduler counts the try that is lost.
  for (const char* runs : {"first", "second", "third"}) {
    CHECK_THROWS_AS(client.submit(crash_with, SIGSEGV, tally(runs)).get(), weft::TaskCrashed);
  }
  tally("gate").add();
  CHECK(bystander.get() >= 1);
}

TEST_CASE_METHOD(Sandbox, "being killed for memory is named as such") {
  const weft::Client client = start({.nworkers = 1, .nthreads = 1, .memory_limit = "200MiB"});
  const auto hoarder = client.submit(hoard, tally("gate"));
  CHECK_THAT(error_of<weft::TaskCrashed>(hoarder), ContainsSubstring("memory"));
  CHECK(client.submit(inc, 1).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "cancel stops a task and its children without replacing their processes") {
  const weft::Client client = local_cluster(2, 1);
  const std::vector pids{worker_pid(client, "w-0"), worker_pid(client, "w-1")};
  const weft::Future<long> parent = on(client, "w-0").submit(parent_of_two, tally("started"), tally("gate"));
  tally("started").await(2);
  parent.cancel();
  CHECK_THROWS_AS(parent.get(), weft::Cancelled);
  tally("started").await(4);
  for (const char* worker : {"w-0", "w-1"}) CHECK(on(client, worker).submit(inc, 1).get() == 2);
  CHECK(tally("started").count() == 4);
  CHECK(pids == std::vector{worker_pid(client, "w-0"), worker_pid(client, "w-1")});
}

TEST_CASE_METHOD(Sandbox, "a task that ignores its stop flag has its process replaced") {
  const weft::Client client = local_cluster(2, 1);
  const auto cancelled = on(client, "w-0").submit(hold, tally("first"), tally("gate"));
  const auto timed_out = on(client, "w-1").with({.timeout = 200ms}).submit(hold, tally("second"), tally("gate"));
  tally("first").await();
  cancelled.cancel();
  await_replacement(client, "w-0", tally("first").adder());
  await_replacement(client, "w-1", tally("second").adder());
  CHECK_THROWS_AS(cancelled.get(), weft::Cancelled);
  CHECK_THROWS_AS(timed_out.get(), weft::TimedOut);
  CHECK(tally("first").count() == 1);
  CHECK(tally("second").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "a task that runs past its timeout is stopped and may be retried") {
  const weft::Client client = local_cluster(1, 1).with({.timeout = 300ms});
  CHECK_THAT(error_of<weft::TimedOut>(client.submit(overrun_once, tally("started"), tally("gate"))),
             ContainsSubstring("overrun_once"));
  CHECK(client.with({.retries = 1}).submit(overrun_once, tally("started"), tally("gate")).get() == 1);
  tally("started").await(4);
}

TEST_CASE_METHOD(Sandbox, "a timeout counts neither waits nor children") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(on(client, "w-0").with({.timeout = 400ms}).submit(await_slow_children).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "tasks that wait on each other's futures fail as a cycle") {
  const weft::Client client = local_cluster(1, 3);
  const weft::Future<long> first = client.submit(chicken, tally("posted"), tally("taken"));
  const weft::Future<long> second = client.submit(egg, first);
  client.submit(post, second, tally("posted"), tally("taken")).get();
  for (const weft::Future<long>& future : {first, second}) {
    CHECK_THAT(error_of<weft::Unschedulable>(future),
               ContainsSubstring("cycle") && ContainsSubstring("chicken") && ContainsSubstring("egg"));
  }
}

TEST_CASE_METHOD(Sandbox, "parents that each hold what the other's child needs fail as a cycle") {
  const weft::Client client = start({.nworkers = 1, .nthreads = 2, .resources = {{"fork", 1}, {"knife", 1}}});
  const std::vector parents{client.with({.resources = {{"fork", 1}}}).submit(crosswise, "knife", tally("arrived")),
                            client.with({.resources = {{"knife", 1}}}).submit(crosswise, "fork", tally("arrived"))};
  // Failing one of them is enough to let the other finish.
  int failed = 0;
  for (const weft::Future<long>& parent : parents) {
    try {
      const long value = parent.get();
      CHECK(value == 2);
    } catch (const weft::Unschedulable& error) {
      CHECK_THAT(error.what(), ContainsSubstring("cycle") && ContainsSubstring("crosswise"));
      ++failed;
    }
  }
  CHECK(failed >= 1);
  CHECK(client.with({.resources = {{"fork", 1}, {"knife", 1}}}).submit(inc, 1).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "tasks nest deeper than one stack can hold") {
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.submit(sink, 100'000).get() == 100'000);
}

TEST_CASE_METHOD(Sandbox, "a loop that feeds each result to the next task runs in bounded memory") {
  const weft::Client client = local_cluster(1, 1);
  long steps = 1'000'000;
  long state_size = 1;
  std::string ballast;
  SECTION("a million small results") {}
  SECTION("results that need their lineage, of a gibibyte in all") {
    steps = 32'768;
    state_size = 1'000;
    ballast.assign(32'768, 'x');
  }
  weft::Future<std::vector<long>> state = client.submit(numbers, state_size, 0);
  for (long step = 1; step <= steps; ++step) {
    state = client.submit(next_state, state, ballast);
    if (step % 1'000 == 0) state.wait();
  }
  CHECK(state.get()[0] == steps);
  if (!is_sanitized) CHECK(bench::tree_usage(::getpid()).resident_bytes < 512 * mebibyte);
}

}  // namespace
}  // namespace e2e
