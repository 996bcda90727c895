// Workers, clients and schedulers that are killed, frozen or cut off.

#include <csignal>
#include <filesystem>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/faults/two_hosts.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

constexpr long inputs = 100;

std::vector<long> counted_numbers(const Tally& runs) { return numbers(large, counted(1, runs)); }
WEFT_TASK(counted_numbers);

long total_after(const std::vector<long>& values, long /*signal*/) { return total(values); }
WEFT_TASK(total_after);

/// Has one finished and one running child on the other worker while it waits at the gate.
long patient_parent(const Tally& child_runs, const Tally& started, const Tally& gate) {
  const weft::Client elsewhere = on(weft::get_client(), "w-1");
  const weft::Future<long> finished = elsewhere.submit(counted, 10, child_runs);
  finished.wait();
  const weft::Future<long> running = elsewhere.submit(hold, child_runs, gate);
  child_runs.await(2);
  hold(started, gate);
  return finished.get() + running.get();
}
WEFT_TASK(patient_parent);

std::string where_after_hold_on(const std::string& worker, const Tally& started, const Tally& gate) {
  if (where() == worker) hold(started, gate);
  return where();
}
WEFT_TASK(where_after_hold_on);

long spin_for(double seconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>{seconds};
  while (std::chrono::steady_clock::now() < end) continue;
  return weft::this_task::attempt();
}
WEFT_TASK(spin_for);

TEST_CASE_METHOD(Sandbox, "the tree walk survives a worker that is killed or frozen") {
  const int signal = GENERATE(SIGKILL, SIGSTOP);
  CAPTURE(signal);
  const weft::Client client = start({.worker_ttl = 2s, .nworkers = 2, .nthreads = 1, .name = "w"});
  const Trap trap{"w-0", tally("sprung"), tally("gate")};
  weft::Future<long> sum = start_tree_walk(client, inputs, trap);
  const pid_t victim = trap.sprung.adder();
  send_signal(victim, signal);
  await_replacement(client, "w-0", victim);
  await_end_of(victim);
  trap.gate.add();

  CHECK(sum.get() == tree_walk_answer(inputs));
  CHECK(task_count(client, "failed") == 0);
  sum = {};
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "the tree walk survives a partition and the worker that was cut off comes back") {
  if (!TwoHosts::possible()) return;
  const TwoHosts hosts;
  Cluster cluster{*this, {"--worker-ttl", "2s"}, hosts.near_address()};
  cluster.add_worker("near");
  hosts.on_far_host([&] { cluster.add_worker("far"); });
  const weft::Client client = cluster.connect();

  const Trap trap{"far", tally("sprung"), tally("gate")};
  weft::Future<long> sum = start_tree_walk(client, inputs, trap);
  trap.sprung.await();
  hosts.plug_cable(false);
  trap.gate.add();  // The far worker computes on, and has stale results to deliver later.
  CHECK(sum.get() == tree_walk_answer(inputs));
  CHECK(worker_names(client) == Words{"near"});

  hosts.plug_cable(true);
  client.wait_for_workers(2, connect_timeout);
  CHECK(on(client, "far").submit(inc, sum).get() == tree_walk_answer(inputs) + 1);
  sum = {};
  await_task_count(client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "a worker that comes back late cannot change a result") {
  Cluster cluster{*this, {"--worker-ttl", "2s"}};
  const pid_t supervisor = cluster.add_worker("late").pid();
  const weft::Client client = cluster.connect();
  const auto place = client.submit(where_after_hold_on, "late", tally("started"), tally("gate"));
  const pid_t worker = tally("started").adder();
  for (const pid_t pid : {supervisor, worker}) send_signal(pid, SIGSTOP);
  cluster.add_worker("punctual");
  CHECK(place.get() == "punctual");

  tally("gate").add();
  for (const pid_t pid : {worker, supervisor}) send_signal(pid, SIGCONT);
  client.wait_for_workers(2, connect_timeout);
  const auto echo = [](const std::string& text) { return text; };
  CHECK(on(client, "late").submit(echo, place).get() == "punctual");
}

TEST_CASE_METHOD(Sandbox, "a busy worker is not taken for dead") {
  const weft::Client client = start({.worker_ttl = 1s, .nworkers = 1, .nthreads = 1, .name = "w"});
  const pid_t pid = worker_pid(client, "w");
  CHECK(client.submit(spin_for, 3).get() == 0);
  CHECK(worker_pid(client, "w") == pid);
}

TEST_CASE_METHOD(Sandbox, "a task is not charged for workers that are killed under it") {
  const weft::Client client = local_cluster(1, 1);
  const weft::Future<long> attempt = client.submit(hold, tally("started"), tally("gate"));
  for (long run = 1; run <= 5; ++run) send_signal(tally("started").adder(run), SIGKILL);
  tally("started").await(6);
  tally("gate").add();
  CHECK(attempt.get() == 5);
}

TEST_CASE_METHOD(Sandbox, "a rerun parent reuses the children that survived") {
  const weft::Client client = local_cluster(2, 1);
  const auto parent = on(client, "w-0").submit(patient_parent, tally("children"), tally("started"), tally("gate"));
  send_signal(tally("started").adder(), SIGKILL);
  tally("started").await(2);
  tally("gate").add();
  CHECK(parent.get() == 10);
  CHECK(tally("children").count() == 2);
}

TEST_CASE_METHOD(Sandbox, "an input is recomputed when its only source dies before its dependents run") {
  const weft::Client client = local_cluster(2, 1);
  const weft::Future<long> signal = on(client, "w-1").submit(hold, tally("started"), tally("gate"));
  const auto input = on(client, "w-0").submit(counted_numbers, tally("runs"));
  const std::vector dependents{client.submit(total_after, input, signal), client.submit(total_after, input, signal)};
  input.wait();
  kill_worker(client, "w-0");
  tally("gate").add();
  CHECK(client.gather(dependents) == std::vector<long>(2, large_total));
  CHECK(tally("runs").count() == 2);
}

TEST_CASE_METHOD(Sandbox, "a client that dies releases all it held") {
  Cluster cluster{*this};
  cluster.add_worker("w");
  const weft::Client observer = cluster.connect();
  const Process doomed{client_command(tally("started"), tally("gate")), {{"WEFT_SCHEDULER_FILE", cluster.file()}}};
  tally("started").await();
  CHECK(task_count(observer, "held") >= 3);
  send_signal(doomed.pid(), SIGKILL);
  await_task_count(observer, "held", 0);
  CHECK(observer.submit(inc, 1).get() == 2);
  CHECK(tally("started").count() == 2);
}

TEST_CASE_METHOD(Sandbox, "when the scheduler dies or freezes futures throw and workers exit") {
  const int signal = GENERATE(SIGKILL, SIGSTOP);
  CAPTURE(signal);
  Cluster cluster{*this, {"--worker-ttl", "2s"}};
  Process& worker = cluster.add_worker("w", {"--death-timeout", "1s"});
  const weft::Client client = cluster.connect();
  const weft::Future<long> running = client.submit(hold, tally("started"), tally("gate"));
  const weft::Future<long> waiting = client.submit(inc, running);
  tally("started").await();
  send_signal(cluster.scheduler().pid(), signal);

  CHECK_THROWS_AS(running.get(), weft::ConnectionLost);
  CHECK_THROWS_AS(waiting.get(), weft::ConnectionLost);
  CHECK_THROWS_AS(client.submit(inc, 1).get(), weft::ConnectionLost);
  CHECK_THROWS_AS(client.workers(), weft::ConnectionLost);
  CHECK(worker.exit_status() == 1);
  await_end_of(tally("started").adder());
}

TEST_CASE_METHOD(Sandbox, "an interrupted or killed program leaves no process and no pile of files") {
  const int signal = GENERATE(SIGINT, SIGKILL);
  CAPTURE(signal);
  const std::string temporary = path("tmp");
  std::filesystem::create_directory(temporary);
  std::vector<long> files_left;
  for (const char* run : {"first", "second", "third"}) {
    Process program{client_command(tally(run), tally("gate")), {{"TMPDIR", temporary}}};
    tally(run).await();
    REQUIRE(descendants().size() >= 3);
    // A terminal sends Ctrl-C to the whole process group; kill(1) reaches the program alone.
    REQUIRE(::kill(signal == SIGINT ? -program.pid() : program.pid(), signal) == 0);
    CHECK(program.exit_status() == 128 + signal);
    wait_until(
        "the cluster has ended", [] { return descendants().empty(); }, 10s);
    files_left.push_back(std::distance(std::filesystem::recursive_directory_iterator{temporary}, {}));
  }
  CHECK(files_left.back() <= files_left.front());
}

TEST_CASE_METHOD(Sandbox, "a value goes through the scheduler when its source's data port is unreachable") {
  if (!TwoHosts::possible()) return;
  const TwoHosts hosts;
  hosts.watch_far_port(9000, "drop");
  Cluster cluster{*this, {"--worker-ttl", "2s"}, hosts.near_address()};
  cluster.add_worker("near");
  hosts.on_far_host([&] { cluster.add_worker("far", {"--worker-port", "9000"}); });
  const weft::Client client = cluster.connect();

  const auto value = on(client, "far").submit(counted_numbers, tally("runs"));
  CHECK(on(client, "near").submit(total, value).get() == large_total);
  CHECK(total(value.get()) == large_total);
  CHECK(tally("runs").count() == 1);
  CHECK(hosts.watched_packets() > 0);
}

TEST_CASE_METHOD(Sandbox, "without a default route or IPv4 a worker advertises its end of the connection") {
  if (!TwoHosts::possible()) return;
  const TwoHosts hosts{GENERATE(TwoHosts::Family::ipv4, TwoHosts::Family::ipv6)};
  hosts.watch_far_port(9000, "accept");
  Cluster cluster{*this, {}, hosts.near_address()};
  cluster.add_worker("near");
  hosts.on_far_host([&] { cluster.add_worker("far", {"--worker-port", "9000"}); });
  const weft::Client client = cluster.connect();
  CHECK(on(client, "near").submit(total, on(client, "far").submit(numbers, large, 1)).get() == large_total);
  CHECK(hosts.watched_packets() > 2);
}

}  // namespace
}  // namespace e2e
