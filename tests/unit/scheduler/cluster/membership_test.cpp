// Membership: how workers and supervisors join, and each way in which they leave.

#include "tests/unit/scheduler/cluster/cluster_fixture.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;
using namespace messages;

/// A worker that has a client's task, and an idle worker that gets the task once the first has been removed.
struct BusyWorker : ClusterFixture {
  [[nodiscard]] bool task_has_moved() { return !take_orders(spare).assigns.empty(); }

  MemberId supervisor = join(supervisor_hello());
  MemberId worker = join(worker_hello());
  MemberId client = join(client_hello("a"));
  TaskId task = submit(client);
  MemberId spare = join(worker_hello({.name = "spare", .supervisor = 2}));
};

TEST_CASE_METHOD(BusyWorker, "a worker's invalid message counts as a crash of its task") {
  cluster.on_protocol_error(worker, "a join is malformed", now);
  settle();
  CHECK_FALSE(is_member(worker));
  const Orders orders = take_orders(spare);
  CHECK(orders.assigns.at(0).id == task);
  const CrashRecord& record = orders.crash_records.at(0);
  CHECK((record.path == root_path(task) && record.crashes == 1));
  CHECK_THAT(record.failure->text, ContainsSubstring("a join is malformed") && ContainsSubstring("a bug in weft"));
}

TEST_CASE_METHOD(BusyWorker, "a dead worker's task moves once both its disconnect and its exit report have arrived") {
  const bool disconnect_first = GENERATE(true, false);
  disconnect_first ? disconnect(worker) : send(supervisor, exit_report());
  CHECK(is_member(worker));
  CHECK(core.worker_count() == 1);
  CHECK_FALSE(task_has_moved());

  disconnect_first ? send(supervisor, exit_report()) : disconnect(worker);
  CHECK_FALSE(is_member(worker));
  CHECK(task_has_moved());
  CHECK(losses() == "worker w on node was killed by SIGKILL\n");
  CHECK(transcript(worker) == "welcome, folder");
  CHECK(transcript(supervisor) == "welcome");
  CHECK_THAT(cluster.forecast().describe_missing_workers(), ContainsSubstring("Starting now: w."));
}

TEST_CASE_METHOD(BusyWorker, "a result that is read after the exit report still counts") {
  send(supervisor, exit_report());
  finish(worker, task);
  disconnect(worker);
  CHECK_FALSE(task_has_moved());
  CHECK(take_orders(client).results.size() == 1);
}

TEST_CASE_METHOD(BusyWorker, "a disconnected worker is removed without an exit report when none can be expected") {
  disconnect(worker);
  SECTION("after the timeout") {
    advance(4s);
    CHECK(is_member(worker));
    advance(1s);
  }
  SECTION("when its supervisor disconnects") { disconnect(supervisor); }
  SECTION("when its supervisor reconnects") { join(supervisor_hello()); }
  SECTION("when a worker of its name joins, from any supervisor") {
    join(worker_hello({.supervisor = GENERATE(1U, 3U), .pid = 101}));
  }
  CHECK_FALSE(is_member(worker));
  CHECK(losses() == "worker w on node lost its connection, and its supervisor did not say why\n");
}

TEST_CASE_METHOD(BusyWorker, "a reported worker whose connection stays open is removed with the reported cause") {
  send(supervisor, exit_report());
  SECTION("after the timeout") { advance(1s); }
  SECTION("when it is restarted") { join(worker_hello({.pid = 101})); }
  CHECK(transcript(worker) == "welcome, folder, abort");
  CHECK(losses() == "worker w on node was killed by SIGKILL\n");
}

TEST_CASE_METHOD(BusyWorker, "a worker outlives its supervisor's connection, and is then removed on disconnecting") {
  disconnect(supervisor);
  CHECK(core.worker_count() == 2);
  disconnect(worker);
  CHECK(task_has_moved());
}

TEST_CASE_METHOD(BusyWorker, "an exit report about an earlier process or another supervisor's worker is ignored") {
  send(supervisor, exit_report({.pid = 99}));
  send(join(supervisor_hello({.key = 3, .workers = {"other"}})), exit_report());
  advance(10s);
  CHECK(core.worker_count() == 2);
  CHECK(losses().empty());
}

TEST_CASE_METHOD(BusyWorker, "a worker that its supervisor ended on purpose is not a loss") {
  send(supervisor, exit_report({.cause = WorkerExit::Cause::infrastructure}));
  disconnect(worker);
  CHECK(task_has_moved());
  CHECK(losses().empty());
}

TEST_CASE_METHOD(ClusterFixture, "the exit report of a GPU worker may take longer") {
  join(supervisor_hello());
  const MemberId worker = join(worker_hello({.has_gpu = true}));
  disconnect(worker);
  advance(39s);
  CHECK(is_member(worker));
  advance(1s);
  CHECK_FALSE(is_member(worker));
}

TEST_CASE_METHOD(BusyWorker, "a silent worker is dropped and killed, but a silent client stays") {
  silent = {worker, client};
  advance(29s);
  CHECK(is_member(worker));
  advance(2s);
  CHECK(transcript(worker) == "welcome, folder, DROPPED, close");
  CHECK(transcript(supervisor) == "welcome, kill 100");
  CHECK(task_has_moved());
  CHECK(is_member(client));
  CHECK(commands<EnableKeepalive>().at(0).member == client);

  send(supervisor, exit_report());  // The report of the kill comes too late to matter.
  CHECK(commands<RecordLoss>().size() == 1);
  CHECK_THAT(losses(), ContainsSubstring("was silent for 30"));
}

TEST_CASE_METHOD(ClusterFixture, "a tick and its pass drop at most 16 of the workers that fall silent together") {
  for (int i = 0; i < 40; ++i) silent.insert(join(worker_hello({.name = std::to_string(i)})));
  advance(30s);
  tick();
  cluster.pass(now);
  CHECK(core.worker_count() == 24);
  settle();
  CHECK(core.worker_count() == 0);
}

TEST_CASE_METHOD(BusyWorker, "a silent supervisor is dropped without its workers") {
  silent = {supervisor};
  advance(31s);
  CHECK(transcript(supervisor) == "welcome, DROPPED, close");
  CHECK(is_member(worker));
}

TEST_CASE_METHOD(BusyWorker, "a scheduler that was suspended drops nobody when it resumes") {
  silent = {worker, supervisor};
  now += 1h;
  advance(1s);
  CHECK((is_member(worker) && is_member(supervisor)));
}

TEST_CASE_METHOD(BusyWorker, "a retiring worker is dismissed once it has drained") {
  send(GENERATE(true, false) ? worker : supervisor, retirement());
  advance(1s);
  CHECK(take_orders(worker).drain);
  SECTION("it finishes its task") {
    finish(worker, task);
    CHECK(transcript(worker) == "welcome, folder, SHUTDOWN, close");
    CHECK(losses().empty());
  }
  SECTION("it is killed first") {
    disconnect(worker);
    send(supervisor, exit_report());
    CHECK(task_has_moved());
    CHECK(losses() == "worker w on node was killed by SIGKILL\n");
  }
  SECTION("it falls silent first") {
    silent = {worker};
    advance(31s);
    CHECK(task_has_moved());
    CHECK(losses().empty());
  }
  CHECK_FALSE(cluster.membership().has_retiring_workers());
}

TEST_CASE_METHOD(ClusterFixture, "a retired job's supervisors and workers are retired, even if they join later") {
  cluster.set_autoscaler_status({}, now);
  const MemberId early = join(supervisor_hello({.key = 1, .workers = {"early"}, .job = "7"}));
  const MemberId other = join(supervisor_hello({.key = 2, .workers = {"other"}, .job = "8"}));
  cluster.retire_job("7", now);
  const MemberId late = join(supervisor_hello({.key = 3, .workers = {"late"}, .job = "7"}));
  const MemberId worker = join(worker_hello({.name = "late", .supervisor = 3}));
  CHECK(transcript(early) == "welcome, retire");
  CHECK(transcript(late) == "welcome, retire");
  CHECK(transcript(other) == "welcome");
  CHECK(transcript(worker) == "welcome, SHUTDOWN, close");
  CHECK(cluster.specs().starting(9) == std::vector<std::string>{"other"});
}

TEST_CASE_METHOD(BusyWorker, "a name that is in use is refused") {
  const MemberId second = join(GENERATE(worker_hello({.supervisor = 3}), supervisor_hello({.key = 3})));
  CHECK(transcript(second) == "REFUSED, close");
  CHECK_THAT(text_sent_to(second), ContainsSubstring("already has a worker named w"));
  CHECK((is_member(worker) && is_member(supervisor)));
}

TEST_CASE_METHOD(BusyWorker, "a supervisor that reconnects replaces its old connection and keeps its workers") {
  const MemberId again = join(supervisor_hello());
  CHECK(transcript(supervisor) == "welcome, abort");
  send(again, exit_report());
  disconnect(worker);
  CHECK(losses() == "worker w on node was killed by SIGKILL\n");
}

TEST_CASE_METHOD(ClusterFixture, "tasks fail once every supervisor has given up, unless a job is pending") {
  const MemberId supervisor = join(supervisor_hello({.workers = {"w", "x"}, .follows_client = true}));
  const MemberId client = join(client_hello("a"));
  submit(client);
  send(supervisor, exit_report({.name = "w", .no_restart = true}));
  advance(1s);
  cluster.set_autoscaler_status({.pool = {.any_pending = true}}, now);
  send(supervisor, exit_report({.name = "x", .no_restart = true}));
  advance(1s);
  CHECK(take_orders(client).results.empty());

  cluster.set_autoscaler_status({}, now);
  advance(1s);
  CHECK_THAT(take_orders(client).results.at(0).failure->text, ContainsSubstring("no worker can run this program"));
  disconnect(client);
  join(client_hello("b"));
  CHECK(cluster.specs().starting(9).size() == 2);
}

TEST_CASE_METHOD(BusyWorker, "a message that does not fit its sender is a protocol error") {
  CHECK_THROWS_AS(send(worker, worker_hello()), ProtocolError);
  CHECK_THROWS_AS(join(retirement()), ProtocolError);
  CHECK_THROWS_AS(send(client, retirement()), ProtocolError);
  CHECK_THROWS_AS(send(worker, exit_report()), ProtocolError);
  CHECK_THROWS_AS(send(supervisor, exit_report({.cause = WorkerExit::Cause{9}})), ProtocolError);
  CHECK_THROWS_AS(join(worker_hello({.name = ""})), ProtocolError);
  settle();
}

TEST_CASE_METHOD(BusyWorker, "a problem that several workers report gives one warning") {
  wire::Heartbeat heartbeat;
  heartbeat.mutable_array_kernels()->set_problem("no compiler");
  const auto beat = [&](MemberId id) { return cluster.on_heartbeat(cluster.on_received(id, {}, {}), heartbeat, now); };
  CHECK(beat(worker) == "no compiler");
  CHECK(beat(worker).empty());
  CHECK(beat(spare).empty());
}

}  // namespace
}  // namespace weft::detail::scheduler
