// What `Client::with` asks for, and what happens when no worker has it.

#include <algorithm>
#include <atomic>
#include <thread>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

constexpr std::uint64_t gibibyte = 1024 * mebibyte;

/// Counts the calls in this process, which tells in which order a worker ran its tasks.
long ticket() {
  static std::atomic<long> next{0};
  return next++;
}
WEFT_TASK(ticket);

/// Takes some time, and returns how many such tasks were running when it began, itself included.
long overlap(long /*index*/) {
  static std::atomic<long> running{0};
  const long seen = ++running;
  std::this_thread::sleep_for(10ms);
  --running;
  return seen;
}
WEFT_TASK(overlap);

long fail_until(long good_attempt, const Tally& runs) {
  runs.add();
  if (weft::this_task::attempt() < good_attempt) fail_with("attempt " + std::to_string(weft::this_task::attempt()));
  return weft::this_task::attempt();
}
WEFT_TASK(fail_until);

bool child_fails(const Tally& runs) {
  try {
    weft::get_client().submit(fail_until, 1, runs).get();
    return false;
  } catch (const weft::TaskFailed&) {
    return true;
  }
}
WEFT_TASK(child_fails);

std::vector<weft::Future<long>> ticket_from(const std::string& worker) {
  return {on(weft::get_client(), worker).submit(ticket)};
}
WEFT_TASK(ticket_from);

weft::Client equipped_cluster() {
  return start({.nworkers = 1, .nthreads = 3, .memory_limit = "3GiB", .resources = {{"licence", 1}}, .name = "w"});
}

TEST_CASE_METHOD(Sandbox, "a task that throws is tried again as often as it asks") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Client persistent = client.with({.retries = 2});
  CHECK(persistent.submit(fail_until, 2, tally("enough")).get() == 2);
  CHECK(tally("enough").count() == 3);
  CHECK_THAT(error_of<weft::TaskFailed>(persistent.submit(fail_until, 3, tally("too few"))),
             ContainsSubstring("attempt 2"));
  CHECK(tally("too few").count() == 3);
  CHECK_THROWS_AS(client.submit(fail_until, 1, tally("none")).get(), weft::TaskFailed);
  CHECK(tally("none").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "options add up and a nonsensical one is refused") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Client both = on(client, "w-1").with({.retries = 1});
  CHECK(both.submit(fail_until, 1, tally("runs")).get() == 1);
  CHECK(tally("runs").adder(1) == worker_pid(client, "w-1"));
  CHECK(tally("runs").adder(2) == worker_pid(client, "w-1"));
  CHECK_THROWS_AS(client.with({.retries = -1}), weft::Error);
  CHECK_THROWS_AS(client.with({.resources = {{"licence", -1}}}), weft::Error);
}

TEST_CASE_METHOD(Sandbox, "queued tasks run by priority") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Future<long> blocker = client.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  std::vector<weft::Future<long>> tickets;
  for (const int priority : {0, -5, 10, 3}) tickets.push_back(client.with({.priority = priority}).submit(ticket));
  reach_every_worker(client);
  tally("gate").add();
  CHECK(client.gather(tickets) == std::vector<long>{2, 3, 0, 1});
}

TEST_CASE_METHOD(Sandbox, "a child inherits its parent's priority") {
  const weft::Client client = local_cluster(2, 1);
  const int priority = GENERATE(4, 6);
  const weft::Future<long> blocker = on(client, "w-1").submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  const weft::Future<long> rival = on(client, "w-1").with({.priority = 5}).submit(ticket);
  const weft::Future<long> child = on(client, "w-0").with({.priority = priority}).submit(ticket_from, "w-1").get()[0];
  reach_every_worker(client);
  tally("gate").add();
  CHECK((child.get() < rival.get()) == (priority > 5));
}

TEST_CASE_METHOD(Sandbox, "a child inherits neither retries nor resources") {
  const weft::Client client = equipped_cluster();
  CHECK(client.with({.retries = 3, .resources = {{"licence", 1}}}).submit(child_fails, tally("runs")).get());
  CHECK(tally("runs").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "a task runs only on the workers that it names") {
  const weft::Client client = local_cluster(3, 1);
  const weft::Client restricted = client.with({.workers = {"w-0", "w-2"}});
  const auto places = client.gather(restricted.map([](long) { return where(); }, numbers(200, 0)));
  CHECK(std::ranges::count(places, "w-0") + std::ranges::count(places, "w-2") == 200);
}

TEST_CASE_METHOD(Sandbox, "tasks that need more than half of something never overlap") {
  const weft::Client client = equipped_cluster();
  weft::TaskOptions needs;
  SECTION("slots") { needs.cpus = 2; }
  SECTION("memory") { needs.memory = 2 * gibibyte; }
  SECTION("a resource") { needs.resources["licence"] = 0.75; }
  CHECK(client.gather(client.with(needs).map(overlap, numbers(8, 0))) == std::vector<long>(8, 1));
}

TEST_CASE_METHOD(Sandbox, "small tasks fill in beside one that waits for memory") {
  const weft::Client client = equipped_cluster();
  const weft::Client memory_heavy = client.with({.memory = 2 * gibibyte});
  const weft::Future<long> first = memory_heavy.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  const weft::Future<long> second = memory_heavy.submit(hold, tally("started"), tally("gate"));
  CHECK(client.with({.memory = mebibyte}).submit(inc, 1).get() == 2);
  CHECK(tally("started").count() == 1);
  tally("gate").add();
  CHECK(client.submit(add, first, second).get() == 0);
}

TEST_CASE_METHOD(Sandbox, "a task that no worker of a local cluster can take names what it lacks") {
  const weft::Client client = equipped_cluster();
  const std::map<std::string, weft::TaskOptions> lacks{
      {"database", {.resources = {{"database", 1}}}},
      {"licence", {.resources = {{"licence", 2}}}},
      {"memory", {.memory = 4 * gibibyte}},
      {"nobody", {.workers = {"nobody"}}},
      {"gpu", {.gpus = 1000}},
      {"nthreads", {.cpus = 64}},
      {"640", {.cpus = 640}},
  };
  for (const auto& lack : lacks) {
    const weft::Future<long> future = client.with(lack.second).submit(inc, 1);
    CHECK_THAT(lower_case(error_of<weft::Unschedulable>(future)), ContainsSubstring(lack.first));
    CHECK_THROWS_AS(client.submit(inc, future).get(), weft::Unschedulable);
  }
  CHECK(client.submit(inc, 1).get() == 2);
}

}  // namespace
}  // namespace e2e
