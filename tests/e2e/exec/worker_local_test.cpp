#include <unistd.h>

#include <atomic>
#include <csignal>
#include <set>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

/// A worker-local object that can be neither copied nor moved.
struct Model {
  pid_t built_in = ::getpid();
  std::atomic<long> uses{0};
};

long use_model(long, const Tally& builds, const Tally& gate) {
  Model& model = weft::worker_local("model", [&] {
    builds.add();
    gate.await();
    return Model{};
  });
  return model.built_in == ::getpid() ? ++model.uses : -1;
}
WEFT_TASK(use_model);

TEST_CASE_METHOD(Sandbox, "a worker-local object is built once on each worker and again on a new one") {
  const weft::Client client = local_cluster(2, 3);
  const Tally builds = tally("builds");
  const Tally gate = tally("gate");
  const auto futures = on(client, "w-0").map(use_model, numbers(50, 0), builds, gate);
  await_task_count(client, "running", 3);
  builds.await();
  CHECK(task_count(client, "seceded") == 0);
  gate.add();
  const std::vector<long> uses = client.gather(futures);
  CHECK(std::set(uses.begin(), uses.end()).size() == 50);
  CHECK(builds.count() == 1);
  CHECK(client.run(use_model, 0, builds, gate) == std::map<std::string, long>{{"w-0", 51}, {"w-1", 1}});

  const pid_t first = worker_pid(client, "w-0");
  send_signal(first, SIGKILL);
  await_end_of(first);
  CHECK(on(client, "w-0").submit(use_model, 0, builds, gate).get() == 1);
  CHECK(builds.count() == 3);
}

TEST_CASE_METHOD(Sandbox, "a builder that waits for a future gets its slot back from those who wait for it") {
  const weft::Client client = local_cluster(2, 1);
  const auto weights = on(client, "w-1").submit(hold, tally("started"), tally("gate"));
  const auto task = [](long, const weft::Future<long>& input, const Tally& asked) {
    asked.add();
    return weft::worker_local("weights", [&] { return input.get() + 7; });
  };
  const auto futures = on(client, "w-0").map(task, numbers(3, 0), weights, tally("asked"));
  tally("asked").await(2);
  tally("gate").add();
  CHECK(client.gather(futures) == std::vector<long>{7, 7, 7});
}

TEST_CASE_METHOD(Sandbox, "a task that waits for a builder can be cancelled") {
  const weft::Client client = local_cluster(1, 2);
  const auto builder = client.submit(use_model, 0, tally("builds"), tally("gate"));
  tally("builds").await();
  const auto waiter = client.submit(use_model, 1, tally("builds"), tally("gate"));
  await_task_count(client, "running", 2);
  waiter.cancel();
  CHECK(client.submit(inc, 1).get() == 2);
  tally("gate").add();
  CHECK(builder.get() == 1);
}

TEST_CASE("a failed build is tried again and mistakes with names are refused") {
  CHECK_THROWS_AS(weft::worker_local("flaky", []() -> int { throw std::range_error{"no"}; }), std::range_error);
  CHECK(weft::worker_local("flaky", [] { return weft::worker_local("other", [] { return 4; }) + 1; }) == 5);
  CHECK(weft::worker_local("flaky", [] { return 6; }) == 5);
  CHECK_THROWS_WITH(weft::worker_local("flaky", [] { return 1.5; }), ContainsSubstring("has the type int, not double"));
  CHECK_THROWS_WITH(weft::worker_local("loop", [] { return weft::worker_local("loop", [] { return 1; }); }),
                    ContainsSubstring("asks for it"));
}

}  // namespace
}  // namespace e2e
