// Starting a cluster, submitting tasks and using their futures.

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <list>
#include <optional>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using Names = std::vector<std::string>;
using Numbers = std::vector<long>;

std::atomic<long> process_global{0};

long read_global() { return process_global; }
WEFT_TASK(read_global);

void write_global(long value) { process_global = value; }
WEFT_TASK(write_global);

long renamed(long x) { return -x; }
WEFT_TASK(renamed, "negate.v2");

long unregistered(long x) { return x; }

void note_run(long /*index*/, const Tally& runs) { runs.add(); }
WEFT_TASK(note_run);

long open_gate_then_get(const weft::Future<long>& future, const Tally& gate) {
  const bool was_done = future.done();
  gate.add();
  return was_done ? -1 : future.get() + 100;
}
WEFT_TASK(open_gate_then_get);

long throw_a_number() { throw 42; }
WEFT_TASK(throw_a_number);

TEST_CASE_METHOD(Sandbox, "init returns once its workers have joined as processes of their own") {
  const weft::Client client = local_cluster(3, 2);
  const std::vector<weft::WorkerInfo> workers = client.workers();
  REQUIRE(worker_names(client) == Names{"w-0", "w-1", "w-2"});
  const auto pids = client.run([] { return ::getpid(); });
  for (const weft::WorkerInfo& worker : workers) {
    CHECK(worker.nthreads == 2);
    CHECK_THAT(worker.host, ContainsSubstring(host_name()));
    CHECK(worker.pid == pids.at(worker.name));
    CHECK(worker.pid != ::getpid());
  }
}

TEST_CASE_METHOD(Sandbox, "workers are fresh programs in the client's working folder") {
  write_global(7);
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.submit(read_global).get() == 0);
  const auto folder = client.submit([] { return std::filesystem::current_path().string(); });
  CHECK(folder.get() == std::filesystem::current_path().string());
}

TEST_CASE_METHOD(Sandbox, "a setting comes from its variable unless its field is set") {
  ::setenv("WEFT_NWORKERS", "3", 1);
  ::setenv("WEFT_NTHREADS", "5", 1);
  const std::vector<weft::WorkerInfo> workers = start({.nworkers = 1}).workers();
  clean_environment();
  REQUIRE(workers.size() == 1);
  CHECK(workers[0].nthreads == 5);
  CHECK_THROWS_WITH(start({.memory_limit = "24XB"}), ContainsSubstring("24XB"));
}

TEST_CASE_METHOD(Sandbox, "a local cluster ends with the last copy of its client") {
  std::optional<weft::Client> first = local_cluster(2, 1);
  std::optional<weft::Client> second = first->with({.priority = 1});
  first.reset();
  CHECK(second->submit(inc, 1).get() == 2);

  const weft::Future<long> unfinished = second->submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  second.reset();
  wait_until("the cluster has ended", [] { return descendants().empty(); });
  CHECK_THROWS_AS(unfinished.get(), weft::Error);
}

TEST_CASE_METHOD(Sandbox, "wait_for_workers says how many it waited for") {
  const weft::Client client = local_cluster(2, 1);
  CHECK_NOTHROW(client.wait_for_workers(2, connect_timeout));
  CHECK_THROWS_AS(client.wait_for_workers(17, 20ms), weft::TimedOut);
  CHECK_THROWS_WITH(client.wait_for_workers(17, 20ms), ContainsSubstring("17"));
}

TEST_CASE_METHOD(Sandbox, "a task is a registered function or a lambda without captures") {
  const weft::Client client = local_cluster(1, 1);
  CHECK(client.submit(add, 2, 3).get() == 5);
  CHECK(client.submit(renamed, 4).get() == -4);

  const auto twice = client.submit([](long x) { return 2 * x; }, 5);
  const auto thrice = client.submit([](long x) { return 3 * x; }, 5);
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  const auto generic = client.submit([](auto x) { return x + x; }, std::string{"ab"});
  CHECK(twice.get() == 10);
  CHECK(thrice.get() == 15);
  CHECK(generic.get() == "abab");

  CHECK_THROWS_AS(client.submit(unregistered, 1), weft::Error);
  CHECK_THROWS_WITH(client.submit(unregistered, 1), ContainsSubstring("WEFT_TASK"));
}

TEST_CASE_METHOD(Sandbox, "arguments convert to their parameters' types") {
  const weft::Client client = local_cluster(1, 1);
  const auto describe = [](double number, const std::string& text) { return text + std::to_string(number / 2); };
  CHECK(client.submit(describe, 3, "half is ").get() == "half is 1.500000");
  CHECK(client.submit(add, short{-1}, '\x02').get() == 1);
}

TEST_CASE_METHOD(Sandbox, "a future stands for its value and a vector of futures for a vector") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Future<long> two = client.submit(inc, 1);
  CHECK(client.submit(add, two, two).get() == 4);
  CHECK(client.submit(total, client.map(inc, numbers(100, 0))).get() == 5050);
  CHECK(client.submit(total, std::vector<weft::Future<long>>{}).get() == 0);

  weft::Future<long> chain = two;
  for (int link = 0; link < 1000; ++link) chain = client.submit(inc, chain);
  CHECK(chain.get() == 1002);
}

TEST_CASE_METHOD(Sandbox, "a parameter declared as a future gets the future before it is ready") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Future<long> held = on(client, "w-0").submit(hold, tally("started"), tally("gate"));
  CHECK(on(client, "w-1").submit(open_gate_then_get, held, tally("gate")).get() == 100);
}

TEST_CASE_METHOD(Sandbox, "map and gather keep the order of the range") {
  const weft::Client client = local_cluster(2, 2);
  CHECK(client.gather(client.map(add, numbers(3000, 0), 10)) == numbers(3000, 10));
  CHECK(client.gather(client.map(add, std::list<int>{3, 1, 2}, client.submit(inc, 9))) == Numbers{13, 11, 12});
  CHECK(client.gather(client.map(inc, client.map(inc, {5L, 6L}))) == Numbers{7, 8});
  CHECK(client.gather(client.map(inc, Numbers{})).empty());

  client.gather(client.map(note_run, numbers(20, 0), tally("runs")));
  CHECK(tally("runs").count() == 20);
}

TEST_CASE_METHOD(Sandbox, "a scattered value is the input of tasks on any worker") {
  const weft::Client client = local_cluster(2, 1);
  const long count = GENERATE(3L, large);
  const weft::Future<Numbers> value = client.scatter(numbers(count, 1));
  for (const std::string& worker : worker_names(client)) {
    CHECK(on(client, worker).submit(total, value).get() == count * (count + 1) / 2);
  }
  CHECK(value.get() == numbers(count, 1));
}

TEST_CASE_METHOD(Sandbox, "run reaches every worker once even when all are busy") {
  const weft::Client client = local_cluster(2, 1);
  const auto first = on(client, "w-0").submit(hold, tally("started"), tally("gate"));
  const auto second = on(client, "w-1").submit(hold, tally("started"), tally("gate"));
  tally("started").await(2);

  CHECK(client.run(where) == std::map<std::string, std::string>{{"w-0", "w-0"}, {"w-1", "w-1"}});
  client.run(note_run, 0, tally("runs"));
  CHECK(tally("runs").count() == 2);
  CHECK_THROWS_AS(client.run(fail_with, "no"), weft::TaskFailed);
  client.run(write_global, 9);

  tally("gate").add();
  CHECK(client.gather({first, second}) == Numbers{0, 0});
  CHECK(client.submit(read_global).get() == 9);
}

TEST_CASE_METHOD(Sandbox, "a future tells whether its task is done and can be read again") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Future<long> future = client.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  CHECK_FALSE(future.done());
  CHECK_FALSE(future.wait_for(20ms));

  tally("gate").add();
  CHECK(future.wait_for(connect_timeout));
  CHECK(future.done());
  CHECK(future.get() == 0);
  future.cancel();
  CHECK(future.get() == 0);
  CHECK(tally("started").count() == 1);
  CHECK_THROWS_AS(weft::Future<long>{}.get(), weft::Error);
}

TEST_CASE_METHOD(Sandbox, "as_completed yields futures in the order in which they finish") {
  const weft::Client client = local_cluster(1, 3);
  const Numbers order{2, 0, 1};
  const auto gate = [&](long index) { return tally("gate" + std::to_string(index)); };
  std::vector<weft::Future<long>> futures;
  for (const long index : numbers(3, 0)) futures.push_back(client.submit(hold, tally("started"), gate(index)));

  std::size_t seen = 0;
  gate(order[0]).add();
  for (const weft::Future<long>& future : weft::as_completed(futures)) {
    CHECK((future == futures[order.at(seen)]));
    CHECK(future.done());
    if (++seen < order.size()) gate(order[seen]).add();
  }
  CHECK(seen == 3);
}

TEST_CASE_METHOD(Sandbox, "threads share a client and its futures") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Future<Numbers> shared = client.submit(numbers, large, 1);
  const auto work = [client, shared] {
    long sum = total(shared.get());
    for (long i = 0; i < 200; ++i) sum += client.submit(inc, i).get();
    return sum;
  };
  std::vector<std::future<long>> threads(4);
  for (std::future<long>& thread : threads) thread = std::async(std::launch::async, work);
  for (std::future<long>& thread : threads) CHECK(thread.get() == large_total + 200 * 201 / 2);
}

TEST_CASE_METHOD(Sandbox, "an exception fails its task and the tasks that depend on it") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Future<long> failed = client.submit(fail_with, "the sample is empty");
  const weft::Future<long> dependent = client.submit(inc, client.submit(counted, failed, tally("runs")));
  CHECK_NOTHROW(failed.wait());
  CHECK_THAT(error_of<weft::TaskFailed>(failed),
             ContainsSubstring("the sample is empty") && ContainsSubstring("fail_with"));
  CHECK_THAT(error_of<weft::TaskFailed>(dependent), ContainsSubstring("the sample is empty"));
  CHECK(tally("runs").count() == 0);

  CHECK_THROWS_AS(client.submit(inc, failed).get(), weft::TaskFailed);
  CHECK_THROWS_AS(client.gather({client.submit(inc, 1), failed}), weft::TaskFailed);
  CHECK_THROWS_AS(client.submit(throw_a_number).get(), weft::TaskFailed);
  CHECK(client.submit(inc, 1).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "a task that is cancelled or dropped before it starts never runs") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Future<long> blocker = client.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  weft::Future<long> queued = client.submit(counted, 1, tally("runs"));
  reach_every_worker(client);

  SECTION("cancelled") {
    const weft::Future<long> dependent = client.submit(counted, queued, tally("runs"));
    queued.cancel();
    CHECK_THROWS_AS(queued.get(), weft::Cancelled);
    CHECK_THROWS_AS(dependent.get(), weft::Cancelled);
  }
  SECTION("dropped") {
    queued = {};
    await_task_count(client, "held", 1);
  }
  reach_every_worker(client);
  tally("gate").add();
  CHECK(client.with({.priority = -1}).submit(inc, blocker).get() == 1);
  CHECK(tally("runs").count() == 0);
}

}  // namespace
}  // namespace e2e
