// Tasks that submit tasks.

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "bench/process_tree.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

enum class Way : std::uint8_t { get, wait, wait_for, gather, as_completed, seceded };

long wait_for_child(long x, Way way) {
  const weft::Client client = weft::get_client();
  const std::vector<weft::Future<long>> children{client.submit(inc, x)};
  switch (way) {
    case Way::get:
      return children[0].get();
    case Way::gather:
      return client.gather(children)[0];
    case Way::wait:
      children[0].wait();
      break;
    case Way::wait_for:
      children[0].wait_for(connect_timeout);
      break;
    case Way::as_completed:
      return weft::as_completed(children).begin()->get();
    case Way::seceded: {
      const weft::Seceded guard;
      wait_until("the child is done", [&] { return children[0].done(); });
    }
  }
  return children[0].done() ? children[0].get() : -1;
}
WEFT_TASK(wait_for_child);

long thread_count(long /*index*/) { return bench::process_state(::getpid()).value().threads; }
WEFT_TASK(thread_count);

long max_threads_seen_by_children(long /*index*/) {
  const weft::Client client = weft::get_client();
  weft::secede();
  const std::vector<long> counts = client.gather(client.map(thread_count, numbers(10, 0)));
  weft::rejoin();
  return std::ranges::max(counts);
}
WEFT_TASK(max_threads_seen_by_children);

/// Stands for computing, and returns how many tasks of this process were doing so.
long compute() {
  static std::atomic<long> computing{0};
  const long seen = ++computing;
  std::this_thread::sleep_for(200us);
  --computing;
  return seen;
}

long max_computing(long depth) {
  const long before = compute();
  if (depth == 0) return before;
  const weft::Client client = weft::get_client();
  if (depth % 2 == 0) weft::secede();
  const std::vector<long> below = client.gather(client.map(max_computing, {depth - 1, depth - 1}));
  weft::rejoin();
  return std::max({before, below[0], below[1], compute()});
}
WEFT_TASK(max_computing);

long descend(long depth) { return depth == 0 ? 0 : weft::get_client().submit(descend, depth - 1).get() + 1; }
WEFT_TASK(descend);

weft::Future<long> hand_on(long left, long sum) {
  const weft::Client client = weft::get_client();
  return left == 1 ? client.submit(inc, sum) : client.submit(hand_on, left - 1, sum + left);
}
WEFT_TASK(hand_on);

weft::Future<long> hand_on_failure() { return weft::get_client().submit(fail_with, "deep down"); }
WEFT_TASK(hand_on_failure);

weft::Future<std::vector<long>> hand_on_large() { return weft::get_client().submit(numbers, large, 1); }
WEFT_TASK(hand_on_large);

long let_failure_through() { return hand_on_failure().get(); }
WEFT_TASK(let_failure_through);

std::string catch_failure() { return error_of<weft::TaskFailed>(hand_on_failure()); }
WEFT_TASK(catch_failure);

/// Keeps its slot until `parties` such tasks are running at once.
std::string meet(long /*index*/, long parties, const Tally& arrived) {
  arrived.add();
  arrived.await(parties);
  return where();
}
WEFT_TASK(meet);

std::vector<std::string> start_rendezvous(long parties, const Tally& arrived) {
  const weft::Client client = weft::get_client();
  return client.gather(client.map(meet, numbers(parties, 0), parties, arrived));
}
WEFT_TASK(start_rendezvous);

long hold_seceded(long /*index*/, const Tally& started, const Tally& gate) {
  const weft::Seceded guard;
  return hold(started, gate);
}
WEFT_TASK(hold_seceded);

long misuse_secession(long x) {
  weft::rejoin();
  weft::secede();
  weft::secede();
  { const weft::Seceded inner; }
  weft::rejoin();
  weft::rejoin();
  weft::secede();
  return x % 2 == 0 ? x : fail_with("thrown while seceded");
}
WEFT_TASK(misuse_secession);

long licensed_child() { return 1; }
WEFT_TASK(licensed_child);

long licensed_parent() { return weft::get_client().with({.resources = {{"licence", 1}}}).submit(licensed_child).get(); }
WEFT_TASK(licensed_parent);

long build_graph() {
  const weft::Client client = weft::get_client();
  const auto made = on(client, "w-0").submit(numbers, large, 1);
  const auto scattered = client.scatter(numbers(large, 1));
  return client.submit(add, on(client, "w-1").submit(total, made), on(client, "w-1").submit(total, scattered)).get();
}
WEFT_TASK(build_graph);

TEST_CASE_METHOD(Sandbox, "the tree walk gives the serial answer and every task is counted and forgotten") {
  const int workers = GENERATE(1, 3);
  const weft::Client client = local_cluster(workers, GENERATE(1, 2));
  CHECK(start_tree_walk(client, 6).get() == tree_walk_answer(6));
  await_task_count(client, "finished", 6 * tasks_per_input + 1);
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "twenty parents finish on one slot however they wait for their children") {
  const weft::Client client = local_cluster(1, 1);
  for (const Way way : {Way::get, Way::wait, Way::wait_for, Way::gather, Way::as_completed, Way::seceded}) {
    CAPTURE(way);
    CHECK(client.gather(client.map(wait_for_child, numbers(20, 0), way)) == numbers(20, 1));
  }
}

TEST_CASE_METHOD(Sandbox, "children go before new parents so threads stay few") {
  const weft::Client client = local_cluster(1, 2);
  const std::vector<long> threads = client.gather(client.map(max_threads_seen_by_children, numbers(500, 0)));
  CHECK(std::ranges::max(threads) < 100);
}

TEST_CASE_METHOD(Sandbox, "a worker never computes on more than its slots") {
  const int slots = GENERATE(1, 2);
  const weft::Client client = local_cluster(2, slots);
  const std::vector<long> most = client.gather(client.map(max_computing, std::vector<long>(8, 5)));
  CHECK(std::ranges::max(most) <= slots);
}

TEST_CASE_METHOD(Sandbox, "tasks nest a thousand deep on one slot") {
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.submit(descend, 1000).get() == 1000);
}

TEST_CASE_METHOD(Sandbox, "a task that returns a future has that future's outcome") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(client.submit(inc, client.submit(hand_on, 1000, 0)).get() == 1000 * 1001 / 2 + 1);
  CHECK(client.submit(total, client.submit(hand_on_large)).get() == large_total);
  CHECK(total(client.submit(hand_on_large).get()) == large_total);
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(hand_on_failure)), ContainsSubstring("deep down"));
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "a parent may catch its child's error or fail with it") {
  const weft::Client client = local_cluster(1, 1);
  CHECK_THAT(client.submit(catch_failure).get(), ContainsSubstring("deep down"));
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(let_failure_through)), ContainsSubstring("deep down"));
}

TEST_CASE_METHOD(Sandbox, "a task builds a graph across workers as a client does") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(on(client, "w-0").submit(build_graph).get() == 2 * large_total);
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "work that starts under one task spreads over all workers") {
  const weft::Client client = local_cluster(3, 1);
  const std::vector<std::string> places = client.submit(start_rendezvous, 3, tally("arrived")).get();
  CHECK(std::set(places.begin(), places.end()).size() == 3);
}

TEST_CASE_METHOD(Sandbox, "seceded tasks that block outside weft do not hold others up") {
  const weft::Client client = local_cluster(1, 1);
  const auto blocked = client.map(hold_seceded, numbers(40, 0), tally("started"), tally("gate"));
  tally("started").await(40);
  await_task_count(client, "seceded", 40);
  CHECK(client.submit(inc, 1).get() == 2);
  tally("gate").add();
  CHECK(client.gather(blocked) == std::vector<long>(40, 0));
}

TEST_CASE_METHOD(Sandbox, "misusing secede and rejoin neither loses a slot nor makes one") {
  const weft::Client client = local_cluster(1, 1);
  for (long x = 0; x < 10; x += 2) {
    CHECK(client.submit(misuse_secession, x).get() == x);
    CHECK_THROWS_AS(client.submit(misuse_secession, x + 1).get(), weft::TaskFailed);
  }
  CHECK(client.gather(client.map(max_computing, std::vector<long>(20, 1))) == std::vector<long>(20, 1));
}

TEST_CASE_METHOD(Sandbox, "outside a task the calls that need one throw and the others do nothing") {
  const weft::Client client = local_cluster(1, 1);
  CHECK_THROWS_AS(weft::get_client(), weft::Error);
  CHECK_THROWS_AS(weft::this_task::worker_name(), weft::Error);
  CHECK_THROWS_AS(weft::this_task::attempt(), weft::Error);
  CHECK_FALSE(weft::this_task::stop_requested());
  CHECK_NOTHROW(weft::secede());
  CHECK_NOTHROW(weft::rejoin());
}

TEST_CASE_METHOD(Sandbox, "a parent and child that need the only unit of a resource fail as a cycle") {
  const weft::Client client = start({.nworkers = 1, .nthreads = 2, .resources = {{"licence", 1}}});
  const weft::Client licensed = client.with({.resources = {{"licence", 1}}});
  CHECK_THAT(error_of<weft::Unschedulable>(licensed.submit(licensed_parent)),
             ContainsSubstring("cycle") && ContainsSubstring("licensed_parent") && ContainsSubstring("licensed_child"));
  CHECK(licensed.submit(licensed_child).get() == 1);
}

}  // namespace
}  // namespace e2e
