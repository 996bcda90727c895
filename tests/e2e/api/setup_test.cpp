// Client::setup on a local cluster.

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

std::atomic<long> setting = 0;

void append_digit(long digit, const Tally& runs, const Tally& gate) {
  runs.add();
  gate.await();
  setting = 10 * setting + digit;
}
WEFT_TASK(append_digit);

long read_setting(long /*unused*/) { return setting; }
WEFT_TASK(read_setting);

long read_in_children(long count) {
  const weft::Client client = weft::get_client();
  return total(client.gather(client.map(read_setting, numbers(count, 0))));
}
WEFT_TASK(read_in_children);

long read_on(const std::string& worker) { return on(weft::get_client(), worker).submit(read_setting, 0).get(); }
WEFT_TASK(read_on);

void fail_on(const std::string& worker) {
  if (where() == worker) throw std::runtime_error{"no table here"};
}
WEFT_TASK(fail_on);

void crash_in_setup() { std::raise(SIGSEGV); }
WEFT_TASK(crash_in_setup);

TEST_CASE_METHOD(Sandbox, "setups run once on each worker, in order, before later tasks and their children") {
  const weft::Client client = local_cluster(2, 2);
  const weft::Client made_before = client.with({.retries = 1});
  client.setup(append_digit, 1, tally("runs"), tally("gate"));
  client.setup(append_digit, 2, tally("runs"), tally("runs"));
  const auto values = made_before.map(read_setting, numbers(50, 0));
  const auto children = client.submit(read_in_children, 1000);
  tally("runs").await(2);
  tally("gate").add();
  CHECK(total(client.gather(values)) == 50 * 12);
  CHECK(children.get() == 1000 * 12);
  CHECK(client.run(read_setting, 0) == std::map<std::string, long>{{"w-0", 12}, {"w-1", 12}});
  CHECK(tally("runs").count() == 4);
}

TEST_CASE_METHOD(Sandbox, "a restarted worker is set up again, with the value of a future") {
  const weft::Client client = local_cluster(1, 1);
  client.setup(append_digit, client.submit(total, client.scatter(std::vector<long>(1000, 1))), tally("runs"),
               tally("runs"));
  CHECK(client.submit(read_setting, 0).get() == 1000);
  const pid_t pid = worker_pid(client, "w");
  send_signal(pid, SIGKILL);
  await_end_of(pid);
  CHECK(client.submit(read_setting, 0).get() == 1000);
  CHECK(tally("runs").count() == 2);
}

TEST_CASE_METHOD(Sandbox, "a setup that throws fails the later tasks on that worker, and no others") {
  const weft::Client client = local_cluster(2, 1);
  const auto earlier = on(client, "w-1").submit(hold, tally("started"), tally("gate"));
  const auto queued = on(client, "w-1").submit(inc, earlier);
  client.setup(fail_on, "w-1");
  client.setup(append_digit, 5, tally("runs"), tally("runs"));
  for (const auto& later : {on(client, "w-1").submit(read_setting, 0), on(client, "w-0").submit(read_on, "w-1")})
    CHECK_THAT(error_of<weft::TaskFailed>(later),
               ContainsSubstring("setup fail_on(\"w-1\") on worker w-1 threw") && ContainsSubstring("no table"));
  tally("gate").add();
  CHECK(queued.get() == 1);
  CHECK(on(client, "w-0").submit(read_setting, 0).get() == 5);
  CHECK(tally("runs").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "a setup that crashes gets three tries, however many tasks follow") {
  const weft::Client client = local_cluster(1, 1);
  client.setup(append_digit, 1, tally("runs"), tally("runs"));
  client.setup(crash_in_setup);
  for (const auto& later : client.map(read_setting, numbers(100, 0)))
    CHECK_THAT(error_of<weft::TaskCrashed>(later),
               ContainsSubstring("setup crash_in_setup crashed") && ContainsSubstring("SIGSEGV"));
  CHECK(tally("runs").count() == 4);
}

TEST_CASE_METHOD(Sandbox, "a setup is not blamed for an earlier task that crashes beside it") {
  const weft::Client client = local_cluster(1, 1);
  const auto crash_on_a_thread = [](const Tally& started, const Tally& setups) {
    started.add();
    setups.await();
    std::thread{crash_in_setup}.join();
  };
  const auto slow_setup = [](const Tally& setups) {
    setups.add();
    std::this_thread::sleep_for(100ms);
  };
  const auto earlier = client.submit(crash_on_a_thread, tally("started"), tally("setups"));
  tally("started").await();
  client.setup(slow_setup, tally("setups"));
  CHECK_THAT(error_of<weft::TaskCrashed>(earlier), ContainsSubstring("crashed its process 3 times"));
  CHECK(client.submit(inc, 1).get() == 2);
}

TEST_CASE_METHOD(Sandbox, "what a setup cannot do is refused") {
  const weft::Client client = local_cluster(1, 1);
  const auto future = client.submit(inc, 1);
  CHECK_THROWS_WITH(client.after(future).setup(fail_on, ""), ContainsSubstring("`after`"));
  CHECK_THROWS_WITH(client.setup([](const std::optional<weft::Future<long>>&) {}, std::optional{future}),
                    ContainsSubstring("cannot receive a future"));
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit([] { weft::get_client().setup(fail_on, ""); })),
             ContainsSubstring("on a worker"));
  client.setup(read_in_children, 1);
  CHECK_THAT(error_of<weft::TaskFailed>(client.submit(inc, 1)), ContainsSubstring("cannot submit"));
}

TEST_CASE_METHOD(Sandbox, "a checkpoint reuses a result only after the same setups") {
  const auto counted_setting = [](const Tally& runs) { return counted(setting, runs); };
  for (const long digit : {1, 2, 1}) {
    const weft::Client client = start({.checkpoint = path("run.db"), .nworkers = 1}).with({.durable = true});
    client.setup(append_digit, digit, tally("setups"), tally("setups"));
    CHECK(client.submit(counted_setting, tally("runs")).get() == digit);
  }
  CHECK(tally("runs").count() == 2);
}

}  // namespace
}  // namespace e2e
