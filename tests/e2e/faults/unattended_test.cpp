// Tasks that nobody waits for: fire_and_forget, and callbacks.

#include <atomic>
#include <csignal>
#include <future>

#include "tests/e2e/by_hand/cluster.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

void fire_child(const Tally& runs) { weft::fire_and_forget(weft::get_client().submit(counted, 1, runs)); }
WEFT_TASK(fire_child);

long await_own_callback() {
  std::promise<long> seen;
  weft::get_client().submit(inc, 1).add_done_callback(
      [&](const weft::Future<long>& done) { seen.set_value(done.get()); });
  const weft::Seceded aside;
  return seen.get_future().get();
}
WEFT_TASK(await_own_callback);

TEST_CASE_METHOD(Sandbox, "a local cluster ends only after its detached tasks") {
  {
    const weft::Client client = local_cluster(1, 1);
    const weft::Future<long> first = client.submit(hold, tally("started"), tally("gate"));
    weft::fire_and_forget(client.map(counted, numbers(20, 0), tally("runs")));
    weft::fire_and_forget(client.submit(fire_child, tally("runs")));
    static_cast<void>(client.submit(counted, 1, tally("dropped")));
    reach_every_worker(client);
    tally("gate").add();
  }
  CHECK(tally("runs").count() == 21);
  CHECK(tally("dropped").count() == 0);
}

TEST_CASE_METHOD(Sandbox, "a detached task and its inputs outlive their client and their worker") {
  Cluster cluster{*this};
  cluster.add_worker("w");
  {
    const weft::Client client = cluster.connect();
    const weft::Future<long> input = client.submit(add, client.submit(hold, tally("started"), tally("gate")),
                                                   client.submit(total, client.scatter(numbers(10, 1))));
    weft::fire_and_forget(client.submit(counted, input, tally("runs")));
    weft::fire_and_forget(client.submit(fail_with, "nobody asked"));
    tally("started").await();
  }
  send_signal(tally("started").adder(), SIGKILL);
  tally("started").await(2);
  tally("gate").add();
  tally("runs").await();
  cluster.scheduler().await_error_text("nobody asked");
  await_task_count(cluster.connect(), "held", 0);
}

TEST_CASE_METHOD(Sandbox, "a callback runs once, for a value or an error, early or late") {
  const weft::Client client = local_cluster(2, 1);
  std::atomic<long> sum{0};
  std::atomic<long> calls{0};
  const auto note = [&](const weft::Future<long>& done) {
    try {
      sum += done.get();
    } catch (const weft::Error&) {
      sum += 1'000'000;
    }
    ++calls;
  };
  for (const auto& future : client.map(inc, numbers(1000, 0))) future.add_done_callback(note);
  client.submit(fail_with, "as planned").add_done_callback(note);
  const weft::Future<long> finished = client.submit(inc, 6);
  finished.wait();
  finished.add_done_callback([](const auto&) { throw std::runtime_error{"a careless callback"}; });
  finished.add_done_callback(note);
  // A callback may fetch a large value, submit, wait, and add another callback.
  client.submit(numbers, large, 1).add_done_callback([&, owned = std::make_unique<int>()](const auto& done) {
    client.submit(add, client.submit(total, done.get()).get(), -large_total).add_done_callback(note);
  });
  wait_until("every callback has run", [&] { return calls == 1003; });
  CHECK(sum == 500'500 + 1'000'000 + 7);
  await_task_count(client, "held", 1);
  CHECK(calls == 1003);
  CHECK(client.submit(await_own_callback).get() == 2);
  CHECK_THROWS_WITH(weft::Future<long>{}.add_done_callback(note), ContainsSubstring("empty"));
}

TEST_CASE_METHOD(Sandbox, "the last client waits for callbacks that are due and drops the rest") {
  std::atomic<long> due{0};
  std::atomic<long> unfinished{0};
  const auto token = std::make_shared<int>();
  {
    const weft::Client client = local_cluster(2, 1);
    client.submit(heed_stop, tally("started"), tally("gate")).add_done_callback([&, token](const auto&) {
      ++unfinished;
    });
    const auto futures = client.map(numbers, std::vector<long>(50, large), 1);
    for (const auto& future : futures)
      future.add_done_callback([&](const auto& done) { due += total(done.get()) == large_total; });
    for (const auto& future : futures) future.wait();
  }
  CHECK(due == 50);
  wait_until("the other callback is destroyed", [&] { return token.use_count() == 1; });
  CHECK(unfinished == 0);
}

TEST_CASE_METHOD(Sandbox, "a callback may hold the last copy of its client") {
  {
    const weft::Client client = local_cluster(1, 1);
    client.submit(hold, tally("started"), tally("gate")).add_done_callback([client, runs = tally("runs")](const auto&) {
      client.submit(counted, 1, runs).get();
    });
  }
  tally("gate").add();
  tally("runs").await();
  wait_until("the cluster has ended", [] { return descendants().empty(); });
}

}  // namespace
}  // namespace e2e
