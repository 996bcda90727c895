// The components around the cores: OrderSender, CheckpointBridge, ExecutableTable, PayloadDisk and StatusService.

#include <fcntl.h>
#include <sys/stat.h>
#include <algorithm>
#include <filesystem>
#include <future>
#include <memory>
#include <nlohmann/json.hpp>

#include "common/os/file_descriptor.hpp"
#include "scheduler/server/checkpoint_bridge.hpp"
#include "scheduler/server/executable_table.hpp"
#include "scheduler/server/order_sender.hpp"
#include "scheduler/status/status_service.hpp"
#include "tests/support/fake_spill.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/scheduler/cluster/cluster_fixture.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace std::chrono_literals;
using namespace messages;

/// Counts the frames that are sent, and has whatever backlog the test sets.
struct FakeConnection : Connection {
  void queue(FrameParts) override { ++frames; }
  void flush() override {}
  [[nodiscard]] std::size_t backlog() const override { return unsent_bytes; }
  void close() override {}
  void close_gracefully() override {}
  void pause_reading(bool pause) override { paused = pause; }
  void enable_keepalive(Duration) override {}
  [[nodiscard]] bool take_activity() override { return false; }
  [[nodiscard]] Address local_address() const override { return {}; }
  [[nodiscard]] std::string peer_text() const override { return ""; }

  int frames = 0;
  std::size_t unsent_bytes = 0;
  bool paused = false;
};

struct SenderFixture : ClusterFixture {
  FakeConnection& add_client() {
    const auto connection = std::make_shared<FakeConnection>();
    last_client = join(client_hello("a"));
    connections.add(last_client, connection);
    return *connection;
  }

  MemberId last_client = 0;
  ConnectionTable connections;
  CheckpointBridge checkpoint{core, "", {}};
  EventLoop loop;
  PayloadDisk disk{loop, ""};
  OrderSender sender{core, cluster.membership(), connections, checkpoint, disk, [] {}};
};

TEST_CASE_METHOD(SenderFixture, "a peer with a backlog gets its orders, and is read again, once that has drained") {
  FakeConnection& client = add_client();
  client.unsent_bytes = max_backlog_bytes + 1;
  client.paused = true;
  core.warn("for every client");
  CHECK_FALSE(sender.send_some());
  CHECK((client.frames == 0 && client.paused));
  client.unsent_bytes = 0;
  CHECK_FALSE(sender.send_to(*cluster.membership().find(last_client)));
  CHECK((client.frames == 1 && !client.paused));
}

TEST_CASE_METHOD(SenderFixture, "one pass writes to a limited number of peers, and asks for another") {
  for (int i = 0; i < 256; ++i) add_client();
  const FakeConnection& last = add_client();
  core.warn("for every client");
  CHECK(sender.send_some());
  CHECK(last.frames == 0);
  CHECK_FALSE(sender.send_some());
  CHECK(last.frames == 1);
}

/// A SchedulerCore with one client and one worker, and a bridge to a checkpoint unless `file` is empty.
struct BridgeFixture {
  explicit BridgeFixture(const std::string& file)
      : core{{.checkpointing = !file.empty()}},
        bridge{core, file, {[] {}, [this](const std::string& text) { warnings += text + "\n"; }}} {}

  void submit(bool durable) {
    Report rows;
    rows.submits = {{.id = task,
                     .function = FunctionId{1},
                     .policy = std::make_shared<const TaskPolicy>(TaskPolicy{.durable = durable})}};
    core.receive(client, rows, now);
    pass();
  }
  void finish(Result result) {
    Report rows;
    rows.results = {std::move(result)};
    core.receive(worker, rows, now);
    pass();
  }
  void pass() {
    core.schedule(now);
    if (bridge.is_open()) (void)bridge.exchange(now);
  }

  Time now{1h};
  std::string warnings;
  SchedulerCore core;
  CheckpointBridge bridge;
  PeerId client = core.add_client();
  PeerId worker = core.add_worker({"w", "node", std::make_shared<const std::string>("node:1"), {}}, now);
  TaskId task = make_task_id(client, 1);
};

TEST_CASE("a miss is placed in the pass that looks it up, and its result is found by the next scheduler") {
  const ScratchFolder folder;
  {
    BridgeFixture first{folder.path() / "run.db"};
    first.submit(true);
    CHECK(first.core.next_orders(first.worker)->assigns.size() == 1);
    first.finish({.id = first.task});
  }
  BridgeFixture second{folder.path() / "run.db"};
  second.submit(true);
  second.bridge.flush(60s);
  second.pass();
  CHECK_FALSE(second.core.has_pending_tasks());
  CHECK(second.bridge.describe(second.now)["reused"] == 1);
}

TEST_CASE("a shutdown waits for a large result, but only once and not for ever") {
  const ScratchFolder folder;
  BridgeFixture fixture{folder.path() / "run.db"};
  fixture.submit(true);
  fixture.finish({.id = fixture.task, .kind = Result::Kind::stored, .size = 1 << 20});
  fixture.bridge.await_saves([] {}, fixture.now);
  CHECK(fixture.bridge.take_finished_waiters(true, fixture.now + 119s).empty());
  // The first call after the timeout only starts a flush, for which the loop does not wait.
  const auto finished_after_flush = [&] {
    const std::size_t at_once = fixture.bridge.take_finished_waiters(true, fixture.now + 120s).size();
    fixture.bridge.flush(60s);
    return at_once != 0 ? at_once : fixture.bridge.take_finished_waiters(true, fixture.now + 120s).size();
  };
  CHECK(finished_after_flush() == 1);
  fixture.bridge.await_saves([] {}, fixture.now + 120s);
  CHECK(finished_after_flush() == 1);
}

TEST_CASE("a checkpoint without durable tasks gives one warning after a delay, and the reverse gives one at once") {
  const ScratchFolder folder;
  const bool has_checkpoint = GENERATE(true, false);
  BridgeFixture fixture{has_checkpoint ? (folder.path() / "run.db").string() : ""};
  fixture.submit(!has_checkpoint);
  fixture.bridge.warn_of_problems(false, fixture.now);
  CHECK(fixture.warnings.empty() == has_checkpoint);
  fixture.bridge.warn_of_problems(false, fixture.now + 10s);
  fixture.bridge.warn_of_problems(true, fixture.now + 20s);
  CHECK_THAT(fixture.warnings, ContainsSubstring(has_checkpoint ? "nothing is durable so far" : "has no checkpoint"));
  CHECK(std::ranges::count(fixture.warnings, '\n') == 1);
}

TEST_CASE("a queued client's executable survives a rebuild, and its link is removed by the next build's run") {
  const ScratchFolder folder;
  const std::string path = folder.write("program", "old");
  EventLoop loop;
  loop.start_thread("test-loop");
  ExecutableTable executables{loop};
  const auto pin_current = [&] {
    std::promise<std::optional<std::string>> pinned;
    executables.pin_current([&](const std::optional<std::string>& link) { pinned.set_value(link); });
    return pinned.get_future().get();
  };
  executables.hold(1, path);
  CHECK_FALSE(pin_current());  // The table has now opened the file.
  std::filesystem::rename(folder.write("rebuilt", "new"), path);
  executables.begin_run({1, "old", path, BeginRun::Pinning::on_first_use});
  executables.release(1);
  const std::string pinned = pin_current().value();
  CHECK(folder.read(pinned) == "old");

  executables.begin_run({2, "new", path, BeginRun::Pinning::immediately});
  CHECK(folder.read(pin_current().value()) == "new");
  CHECK_FALSE(std::filesystem::exists(pinned));
}

TEST_CASE("an executable that cannot be opened yet, as in a hung home folder, does not block the table's caller") {
  const ScratchFolder folder;
  const std::string path = folder.path() / "program";
  REQUIRE(::mkfifo(path.c_str(), 0600) == 0);  // Opening it blocks until there is a writer.
  EventLoop loop;
  ExecutableTable executables{loop};
  executables.begin_run({1, "build", path, BeginRun::Pinning::on_first_use});
  bool answered = false;
  executables.pin_current([&](const std::optional<std::string>&) {
    answered = true;
    loop.stop();
  });
  const FileDescriptor writer{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
  loop.run();
  CHECK(answered);
}

TEST_CASE("only the rows about an assignment wait for its spilled arguments") {
  const TaskId spilled{1};
  const TaskId other{2};
  DelayedAssignments delayed;
  Orders first;
  first.assigns = {{.id = spilled, .arguments = {spilled_form(Bytes{std::string(5000, 'x')})}}, {.id = other}};
  first.needs = {spilled, other};
  Orders read = delayed.extract(first);
  CHECK((first.assigns.size() == 1 && first.assigns[0].id == other && first.needs == TaskIds{other}));

  Orders second;
  second.stops = {{other, nullptr}, {spilled, nullptr}};
  second.drain = true;
  CHECK(delayed.extract(second).empty());
  CHECK((second.stops.size() == 1 && second.stops[0].id == other && second.drain));

  delayed.complete(read);
  CHECK((read.assigns.at(0).id == spilled && read.stops.at(0).id == spilled && read.needs == TaskIds{spilled}));
  CHECK(delayed.empty());
}

TEST_CASE("spilled arguments are read back into their orders, and a task whose file is gone is stopped") {
  const ScratchFolder folder;
  EventLoop loop;
  PayloadDisk disk{loop, folder.path()};
  const std::string text(2'000'000, 'x');
  const bool is_removed = GENERATE(true, false);
  Orders sent;
  disk.write({{nullptr, {Bytes{text}}}}, [&](const std::vector<SpillItem>& batch, const std::string&) {
    Orders orders;
    orders.assigns = {{.id = TaskId{1}, .function = FunctionId{1}, .arguments = batch.at(0).value}};
    CHECK(disk.has_spilled_arguments(orders));
    if (is_removed) std::filesystem::remove_all(*std::filesystem::directory_iterator{folder.path()});
    disk.read(std::move(orders), [&](Orders& read) {
      sent = std::move(read);
      loop.stop();
    });
  });
  loop.run();
  if (is_removed)
    CHECK(sent.stops.at(0).failure->kind == Failure::Kind::data_lost);
  else
    CHECK(sent.assigns.at(0).arguments.head.view() == text);
}

TEST_CASE_METHOD(ClusterFixture, "a snapshot lists workers and standby specs, and outlives what it describes") {
  StatusRecorder recorder{now};
  for (int i = 0; i < 25; ++i) recorder.record_loss(std::to_string(i), now);
  const MemberId supervisor = join(supervisor_hello({.workers = {"w", "a"}, .follows_client = true}));
  const MemberId worker = join(worker_hello());
  const TaskStatus tasks{core, now};
  const dashboard::Snapshot snapshot = take_snapshot({core, cluster, recorder, tasks, {}, {}}, {}, now + 2s);
  disconnect(supervisor);
  disconnect(worker);

  const dashboard::Json status = snapshot();
  CHECK(status["uptime"] == 2.0);
  CHECK(status["workers"].at(0)["state"] == "standby");
  CHECK(status["workers"].at(1)["state"] == "serving");
  CHECK(status["losses"].size() == 20);
  CHECK(status["losses"].at(0)["text"] == "5");
}

TEST_CASE("status requests that arrive during one serialization share the next snapshot") {
  EventLoop loop;
  StatusRecorder recorder{Clock::now()};
  int snapshots = 0;
  std::vector<std::string> replies;
  const auto snapshot = [&](const StatusLinks&) -> dashboard::Snapshot {
    return [count = ++snapshots] { return dashboard::Json(count); };
  };
  const auto send = [&](MemberId, const wire::Envelope& envelope) {
    replies.push_back(std::to_string(envelope.reply().number()) + ":" + envelope.reply().text());
    if (replies.size() == 3) loop.stop();
  };
  StatusService service{loop, recorder, "", {snapshot, send}};
  const Member asker{};
  for (const std::uint64_t request : {7, 8, 9}) service.request(asker, request);
  loop.run();
  CHECK(replies == std::vector<std::string>{"7:1", "8:2", "9:2"});
}

}  // namespace
}  // namespace weft::detail::scheduler
