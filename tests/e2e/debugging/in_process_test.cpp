// The API on a cluster whose workers are threads of the test.

#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <thread>

#include <weft/exec.hpp>
#include <weft/slurm.hpp>

#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

weft::Client threads_cluster(int workers, weft::Options options = {}) {
  options.nworkers = workers;
  options.nthreads = 1;
  options.name = "w";
  options.in_process = true;
  return start(options);
}

std::size_t entries_in(const std::string& folder) {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator{folder}, {}));
}

// The worker's name, as the task's thread, a thread that it starts, and a callback see it.
std::vector<std::string> names_seen() {
  const auto name = [] { return weft::worker_local("name", weft::this_task::worker_name); };
  std::promise<std::string> in_callback;
  weft::when_all(std::vector<weft::Future<long>>{}).add_done_callback([&](const auto&) {
    in_callback.set_value(name());
  });
  const auto on_thread = [&] { return weft::get_client().submit(inc, 1).get() == 2 ? name() : ""; };
  const weft::Seceded seceded;
  return {name(), std::async(std::launch::async, on_thread).get(), in_callback.get_future().get()};
}
WEFT_TASK(names_seen);

TEST_CASE_METHOD(Sandbox, "workers that share the process each have their name, state and threads") {
  const weft::Client client = threads_cluster(3);
  CHECK(descendants().empty());
  CHECK(worker_pid(client, "w-2") == ::getpid());
  CHECK(start_tree_walk(client, 20).get() == tree_walk_answer(20));
  const auto seen = client.run(names_seen);
  CHECK(seen.size() == 3);
  for (const auto& [worker, names] : seen) CHECK(names == std::vector<std::string>(3, worker));

  CHECK_THROWS_WITH(weft::get_client(), ContainsSubstring("outside a task"));
  CHECK(client.gather({weft::when_all(std::vector<weft::Future<long>>{}).then(total)}).front() == 0);
  CHECK_THAT(error_of<weft::Unschedulable>(client.with({.cpus = 2}).submit(inc, 1)), ContainsSubstring("inc"));
  CHECK(on(client, "w-1").submit(total, on(client, "w-0").submit(numbers, 10 * large, 0)).get() ==
        10 * large * (10 * large - 1) / 2);
}

std::atomic<int> setups_running = 0;
std::atomic<int> setups_done = 0;

void count_setup(const std::string& failing_worker) {
  if (weft::this_task::worker_name() == failing_worker) throw std::runtime_error{"no table here"};
  if (++setups_running != 1) throw std::runtime_error{"two setups run at once"};
  std::this_thread::sleep_for(5ms);
  --setups_running;
  ++setups_done;
}
WEFT_TASK(count_setup);

TEST_CASE_METHOD(Sandbox, "setups run one at a time, and on all workers before any later task") {
  const weft::Client client = threads_cluster(3);
  const auto done = [] { return setups_done.load(); };
  setups_done = 0;
  client.setup(count_setup, "");
  for (const auto& [worker, count] : client.run(done)) CHECK(count == 3);

  client.setup(count_setup, "w-1");
  client.setup(count_setup, "");
  CHECK(on(client, "w-0").submit(done).get() == 7);
  CHECK_THAT(error_of<weft::TaskFailed>(on(client, "w-1").submit(done)), ContainsSubstring("no table here"));
}

std::optional<weft::Client> first_workers_client;

long use_global_client() {
  if (!first_workers_client) first_workers_client = weft::get_client();
  return on(*first_workers_client, weft::this_task::worker_name()).submit(inc, 1).get();
}
WEFT_TASK(use_global_client);

TEST_CASE_METHOD(Sandbox, "a task may use another worker's Client that it finds in a global") {
  const weft::Client client = threads_cluster(2);
  CHECK(on(client, "w-0").submit(use_global_client).get() == 2);
  CHECK(on(client, "w-1").submit(use_global_client).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "a cluster leaves no task, process or file behind, and the next one starts afresh") {
  std::filesystem::create_directory(path("spill"));
  const auto count_calls = [] { return ++weft::worker_local("calls", [] { return 0; }); };
  for (const char* run : {"first", "second"}) {
    const Tally started = tally(run);
    {
      const weft::Client client = threads_cluster(1, {.memory_limit = "16MiB", .local_directory = path("spill")});
      CHECK(client.submit(count_calls).get() == 1);
      CHECK(client.submit([] { return weft::exec({"echo", "hello"}).output; }).get() == "hello\n");
      std::vector<weft::Future<std::vector<long>>> values;
      values.reserve(40);
      for (int i = 0; i < 40; ++i) values.push_back(client.submit(numbers, large, 1));
      for (const long sum : client.gather(client.map(total, values))) CHECK(sum == large_total);
      CHECK(entries_in(path("spill")) == 1);
      values.clear();

      const weft::Future<long> running = client.submit(heed_stop, started, tally("never"));
      started.await();
    }
    CHECK(started.count() == 2);
    CHECK(entries_in(path("spill")) == 0);
    CHECK(descendants().empty());
  }
}

TEST_CASE_METHOD(Sandbox, "a checkpoint and a report are written from one process") {
  const Tally runs = tally("runs");
  for (int run = 0; run < 2; ++run) {
    const weft::Client client = threads_cluster(2, {.report = path("report.html"), .checkpoint = path("results")});
    CHECK(client.with({.durable = true}).submit(counted, 5, runs).get() == 5);
  }
  CHECK(runs.count() == 1);
  CHECK_THAT(read_file(path("report.html")), ContainsSubstring("w-1"));
}

TEST_CASE_METHOD(Sandbox, "a task that ignores its stop flag is named, and loses its slot") {
  const CapturedErrors errors{path("errors")};
  const weft::Client client = threads_cluster(1);
  const weft::Future<long> stubborn = client.submit(hold, tally("started"), tally("gate"));
  tally("started").await();
  stubborn.cancel();
  CHECK(client.submit(inc, 1).get() == 2);
  errors.await("has ignored its stop flag");
  CHECK_THAT(errors.text(), ContainsSubstring("hold") && ContainsSubstring("WEFT_IN_PROCESS"));
  tally("gate").add();
}

TEST_CASE_METHOD(Sandbox, "a SlurmCluster cannot be in one process") {
  CHECK_THROWS_WITH((weft::SlurmCluster{0, nullptr, {.in_process = true}}),
                    ContainsSubstring("Call weft::init instead"));
}

}  // namespace
}  // namespace e2e
