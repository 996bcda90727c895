// One bad task, or one lost worker, costs no other task its answer.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <nlohmann/json.hpp>
#include <thread>

#include <weft/array.hpp>

#include "tests/e2e/faults/cluster.hpp"

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

enum class Fault : std::uint8_t { crash, timeout, cancel };

constexpr long bad_index = 30;

/// The result is large enough to stay on its worker. The bad task ignores its stop flag.
std::vector<long> score(long index, const std::vector<long>& table, Fault fault, const Tally& bad_runs) {
  if (index != bad_index) return numbers(1000, total(table) + index);
  bad_runs.add();
  if (fault == Fault::crash) std::raise(SIGSEGV);
  std::this_thread::sleep_for(10min);
  return {};
}
WEFT_TASK(score);

std::vector<long> counted_table(const Tally& runs) { return numbers(large, counted(1, runs)); }
WEFT_TASK(counted_table);

void ignore_stop(const Tally& started) {
  started.add();
  std::this_thread::sleep_for(10min);
}
WEFT_TASK(ignore_stop);

weft::Future<std::vector<long>> scatter_inside() {
  return weft::get_client().submit([](const std::vector<long>& values) { return values; },
                                   weft::get_client().scatter(numbers(large, 1)));
}
WEFT_TASK(scatter_inside);

/// Uses a little CPU time, of which it has used none when it adds to `started`.
void compute_briefly(const Tally& started, const Tally& gate) {
  hold(started, gate);
  for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 10;) continue;
}
WEFT_TASK(compute_briefly);

long workers_with_values(const weft::Client& client) {
  return std::ranges::count_if(nlohmann::json::parse(client.scheduler_info()).at("workers"),
                               [](const nlohmann::json& worker) { return worker.value("stored_bytes", 0) > 0; });
}

TEST_CASE_METHOD(Sandbox, "a bad task in a map over scattered or common data fails alone") {
  const Fault fault = GENERATE(Fault::crash, Fault::timeout, Fault::cancel);
  const bool is_scattered = fault != Fault::crash || GENERATE(true, false);
  CAPTURE(fault, is_scattered);
  const weft::Client cluster = local_cluster(fault == Fault::cancel ? 1 : 2, 1);
  const weft::Client client = fault == Fault::timeout ? cluster.with({.timeout = 2s}) : cluster;
  const std::vector<long> indexes = numbers(60, 0);
  const auto scores = is_scattered ? client.map(score, indexes, client.scatter(numbers(large, 1)), fault, tally("bad"))
                                   : client.map(score, indexes, numbers(large, 1), fault, tally("bad"));
  tally("bad").await();
  const auto& bad = scores[bad_index];
  if (fault == Fault::cancel) bad.cancel();
  if (fault == Fault::crash) CHECK_THAT(error_of<weft::TaskCrashed>(bad), ContainsSubstring("SIGSEGV"));
  if (fault == Fault::timeout) CHECK_THROWS_AS(bad.get(), weft::TimedOut);
  await_end_of(tally("bad").adder());
  for (const long index : indexes) {
    if (index != bad_index) CHECK(scores[index].get() == numbers(1000, large_total + index));
  }
}

TEST_CASE_METHOD(Sandbox, "data that was scattered or made into an array outlives every worker") {
  const weft::Client client = local_cluster(1, 1);
  const auto scattered = on(client, "w").scatter(numbers(large, 1));
  const auto from_task = client.submit(scatter_inside);
  namespace wa = weft::array;
  const wa::Array array = wa::from_array(wa::Block{std::vector<double>(large, 2.0), {large}}, {large / 4});
  for (int life = 0; life < 3; ++life) {
    CHECK(client.submit(total, scattered).get() == large_total);
    CHECK(client.submit(total, from_task).get() == large_total);
    CHECK(array.sum().compute(client).item<double>() == 2.0 * large);
    kill_worker(client, "w");
  }
  CHECK(total(scattered.get()) == large_total);
}

TEST_CASE_METHOD(Sandbox, "a lost replica is restored without another call") {
  const weft::Client client = local_cluster(2, 1);
  const auto table = client.submit(counted_table, tally("runs"));
  client.replicate(table, 2);
  for (const char* victim : {"w-0", "w-1", "w-0"}) {
    kill_worker(client, victim);
    wait_until("both workers have it again", [&] { return workers_with_values(client) == 2; });
  }
  CHECK(total(table.get()) == large_total);
  CHECK(tally("runs").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "a process that is replaced hands its values over first") {
  const weft::Client client = local_cluster(GENERATE(1, 2), 1);
  const weft::Client doomed = on(client, worker_names(client).front());
  const auto table = doomed.submit(counted_table, tally("runs"));
  table.wait();
  const auto stubborn = doomed.submit(ignore_stop, tally("started"));
  tally("started").await();
  stubborn.cancel();
  await_end_of(tally("started").adder());
  CHECK(client.submit(total, table).get() == large_total);
  CHECK(tally("runs").count() == 1);
}

TEST_CASE_METHOD(Sandbox, "time in which a worker is stopped does not count toward a timeout") {
  const weft::Client client = local_cluster(1, 1);
  const auto task = client.with({.timeout = 3s}).submit(compute_briefly, tally("started"), tally("gate"));
  const pid_t worker = tally("started").adder();
  send_signal(worker, SIGSTOP);
  std::this_thread::sleep_for(3500ms);  // The stop must outlast the timeout.
  tally("gate").add();
  send_signal(worker, SIGCONT);
  CHECK_NOTHROW(task.get());
}

TEST_CASE_METHOD(Sandbox, "time in which a submit waits for the scheduler does not count toward a timeout") {
  Cluster cluster{*this};
  cluster.add_worker("w");
  const auto feed = [](const Tally& started, const Tally& gate) {
    hold(started, gate);
    const weft::Client client = weft::get_client().with({.memory = 1});
    std::vector<weft::Future<long>> totals(60);
    for (long i = 0; i < std::ssize(totals); ++i) totals[i] = client.submit(total, numbers(large, i));
    return totals.at(1).get();
  };
  const weft::Client client = cluster.connect();
  const auto task = client.with({.timeout = 3s}).submit(feed, tally("started"), tally("gate"));
  tally("started").await();
  send_signal(cluster.scheduler().pid(), SIGSTOP);
  tally("gate").add();
  std::this_thread::sleep_for(3500ms);  // The stop must outlast the timeout.
  send_signal(cluster.scheduler().pid(), SIGCONT);
  CHECK(task.get() == large_total);
}

TEST_CASE_METHOD(Sandbox, "a scheduler whose log hangs goes on serving") {
  const std::string log = path("log");
  REQUIRE(::mkfifo(log.c_str(), 0600) == 0);
  const weft::detail::FileDescriptor pipe{::open(log.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  while (::write(pipe.get(), "x", 1) == 1) continue;  // Nobody reads it, so the scheduler's first record blocks.
  const std::string file = path("cluster.json");
  const Process scheduler{
      Words{"sh", "-c", R"(exec "$@" 2>"$0")", log} +
      weft_command({"scheduler", "--scheduler-file", file, "--host", "127.0.0.1", "--dashboard-address", "off"})};
  const Process worker{worker_command(file, "w")};
  const weft::Client client = start({.scheduler_file = file});
  const auto running = client.submit(heed_stop, tally("started"), tally("gate"));
  tally("started").await();
  running.cancel();
  tally("started").await(2);
  CHECK(client.submit(inc, 1).get() == 2);
}

}  // namespace
}  // namespace e2e
