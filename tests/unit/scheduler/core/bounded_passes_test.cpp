// No pass of the scheduler's core does work in proportion to all tasks or all workers.

#include <map>
#include <set>

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t steps = 20;
constexpr std::size_t many = 600;

/// A core whose passes are short, so that `many` tasks or workers take many passes.
struct ShortPassFixture : CoreFixture {
  ShortPassFixture() : CoreFixture{{.no_workers_timeout = 1s, .steps_per_pass = steps}} {}

  TaskIds submit_many(const TaskIds& inputs = {}, const TaskPolicyPtr& options = nullptr) {
    TaskIds ids;
    report(client, [&](Report& r) {
      for (std::size_t i = 0; i < many; ++i) {
        ids.push_back(make_task_id(client, ++submitted));
        r.submits.push_back(
            {.id = ids.back(), .function = FunctionId{1}, .inputs = {inputs.begin(), inputs.end()}, .policy = options});
      }
    });
    return ids;
  }
};

}  // namespace

TEST_CASE_METHOD(ShortPassFixture,
                 "DisconnectCleanup: the tasks of a client that has gone are forgotten over many passes") {
  const TaskIds tasks = submit_many();
  const bool detached = GENERATE(false, true);
  if (detached) {
    const TaskId last = submit({tasks.front()});
    report(client, [&](Report& r) { r.detached = {last}; });
  }
  core.remove_peer(client, {}, now);
  CHECK(core.counts().held > many - 4 * steps);
  CHECK(core.is_behind());
  CHECK(run_passes() >= many / steps);
  CHECK(core.counts().held == (detached ? 2 : 0));
  CHECK(core.counts().waiting == (detached ? 2 : 0));
}

TEST_CASE_METHOD(ShortPassFixture, "Backlog: an input reaches its many dependents over many passes") {
  const PeerId worker = add_worker("w");
  const TaskId input = submit();
  submit_many({input}, needing({.gpus = 1}));
  const bool fails = GENERATE(false, true);
  const Result failure{.id = input, .kind = Result::Kind::failed, .failure = make_failure(Failure::Kind::threw, "no")};
  receive(worker, [&](Report& r) { r.results = {fails ? failure : Result{.id = input}}; });
  CHECK(run_passes() >= many / steps - 2);
  CHECK(core.counts().failed == (fails ? many + 1 : 0));
  CHECK(core.explain().size() == (fails ? 0 : 1));
}

TEST_CASE_METHOD(ShortPassFixture, "Backlog: a long chain is dropped over many passes") {
  TaskIds chain{submit()};
  while (chain.size() < many) chain.push_back(submit({chain.back()}));
  report(client, [&](Report& r) { r.releases = {chain.begin(), chain.end() - 1}; });
  receive(client, [&](Report& r) { r.releases = {chain.back()}; });
  CHECK(core.counts().held > many / 2);
  CHECK(run_passes() >= many / steps - 2);
  CHECK(core.counts().held == 0);
}

TEST_CASE_METHOD(ShortPassFixture, "UnschedulableWatch: tasks that no worker can take are failed over many passes") {
  submit_many({}, GENERATE(TaskPolicyPtr{}, needing({.gpus = 1})));
  core.set_expected_capacity({.others_may_join = false});
  CHECK(run_passes() >= many / steps);
  CHECK(core.counts().failed == many);
}

TEST_CASE_METHOD(ShortPassFixture, "Dispatcher: every capable worker is found, and one pass fills a bounded number") {
  std::vector<PeerId> capable;
  for (std::size_t i = 0; i < many; ++i) {
    const PeerId worker = add_worker(std::to_string(i), {.memory = i % 3 == 0 ? 100U : 1U});
    if (i % 3 == 0) capable.push_back(worker);
  }
  run_passes();
  receive(client, [&](Report& r) {
    while (r.submits.size() < many)
      r.submits.push_back(
          {.id = make_task_id(client, ++submitted), .function = FunctionId{1}, .policy = needing({.memory = 100})});
  });
  core.schedule(now);
  CHECK(core.take_recipients().size() == steps);
  run_passes();
  for (const PeerId worker : capable) CHECK(orders_for(worker).assigns.size() == 1);
}

TEST_CASE_METHOD(ShortPassFixture, "CrashLog: a crash record is sent only to the worker that gets the suspect") {
  const PeerId dead = add_worker("dead");
  const TaskId task = submit();
  for (std::size_t i = 0; i < many; ++i) add_worker(std::to_string(i));
  run_passes();
  core.remove_peer(dead, {.cause = WorkerExit::Cause::crashed, .suspects = {{root_path(task), root_path(task)}}}, now);
  core.schedule(now);
  const std::vector<PeerId> recipients = core.take_recipients();
  REQUIRE(recipients.size() == 1);
  const Orders orders = orders_for(recipients[0]);
  CHECK(orders.assigns.at(0).id == task);
  CHECK(orders.crash_records.at(0).crashes == 1);
}

TEST_CASE_METHOD(ShortPassFixture,
                 "DeadlockDetector: a cycle is found among many waits, and even if it is longer than one search") {
  const PeerId worker = add_worker("w", {.cpus = many});
  const TaskIds tasks = submit_many();
  const std::size_t length = GENERATE(2, many);
  report(worker, [&](Report& r) {
    for (std::size_t i = 0; i < many - length; ++i) r.waits.push_back({tasks[i], {tasks.back()}, true});
    for (std::size_t i = 0; i < length; ++i)
      r.waits.push_back({tasks[many - length + i], {tasks[many - length + (i + 1) % length]}, false});
  });
  advance(length == many ? 35s : 20s);
  CHECK(core.counts().failed == 1);
}

TEST_CASE_METHOD(ShortPassFixture,
                 "DisconnectCleanup: no task of a client that has gone is started while the rest are forgotten") {
  const bool needs_gpu = GENERATE(false, true);
  submit_many({}, needs_gpu ? needing({.gpus = 1}) : nullptr);
  const auto urgent = policy({.priority = 1, .needs = {.gpus = needs_gpu}});
  submit({}, urgent);
  core.remove_peer(client, {}, now);
  const PeerId worker = add_worker("w", {.gpus = 1});
  run_passes();
  CHECK(orders_for(worker).assigns.empty());
  CHECK(core.counts().held == 0);
}

TEST_CASE_METHOD(ShortPassFixture,
                 "DisconnectCleanup: the many ancestors of a detached task are kept over many passes") {
  TaskId last = submit();
  for (std::size_t i = 1; i < many; ++i) last = submit({last});
  report(client, [&](Report& r) { r.detached = {last}; });
  core.remove_peer(client, {}, now);
  CHECK(run_passes() >= 3 * many / steps - 3);  // The sweeps find the detached task, mark its inputs, and release.
  CHECK(core.counts().waiting == many);
}

TEST_CASE_METHOD(ShortPassFixture, "GangPlacer: many gangs are placed over many passes") {
  std::vector<PeerId> workers;
  while (workers.size() < 100) workers.push_back(add_worker(std::to_string(workers.size())));
  run_passes();
  const TaskPolicyPtr pairs = needing({.gang = 2});
  for (std::size_t i = 0; i < workers.size(); ++i) {
    receive(client, [&](Report& r) {
      r.submits = {{.id = make_task_id(client, ++submitted), .function = FunctionId{1}, .policy = pairs}};
    });
  }
  CHECK(run_passes() >= workers.size() / 2);
  for (const PeerId worker : workers) CHECK(orders_for(worker).assigns.size() == 1);
}

TEST_CASE_METHOD(ShortPassFixture,
                 "a draining worker replicates its many values over many passes, without waiting for a tick") {
  const PeerId draining = add_worker("draining", {.cpus = many});
  const TaskIds values = submit_many();
  report(draining, [&](Report& r) {
    for (const TaskId id : values) r.results.push_back({.id = id, .kind = Result::Kind::stored, .size = 2000});
  });
  const PeerId target = add_worker("target");
  core.drain(draining);
  for (std::size_t copied = 0; copied < many; copied += steps) {
    CHECK_FALSE(core.drained(draining));
    CHECK(core.wants_pass());
    core.schedule(now);
    (void)core.take_recipients();
    const TaskIds ordered = orders_for(target).replicate;
    REQUIRE(ordered.size() == steps);
    receive(target, [&](Report& r) { r.new_replicas = ordered; });
  }
  CHECK(core.drained(draining));
}

TEST_CASE_METHOD(ShortPassFixture,
                 "ReplicaManager: a value is replicated to thousands of workers at once, and first to every host") {
  constexpr std::size_t hosts = 100;
  const PeerId source = add_worker("0");
  const TaskId value = submit();
  report(source, [&](Report& r) { r.results = {{.id = value, .kind = Result::Kind::stored, .size = 2000}}; });
  std::map<PeerId, std::string> host_of;
  for (std::size_t i = 1; i < hosts * 50; ++i) {
    const std::string host = std::to_string(i / 50);
    host_of[core.add_worker({std::to_string(i), host}, now)] = host;
  }
  CHECK_FALSE(core.replicate(value, hosts));
  std::set<std::string> reached{"0"};
  for (const PeerId worker : core.take_recipients()) reached.insert(host_of.at(worker));
  CHECK(reached.size() == hosts);
  CHECK_FALSE(core.replicate(value, SIZE_MAX));
  CHECK(std::ranges::all_of(host_of,
                            [&](const auto& each) { return orders_for(each.first).replicate == TaskIds{value}; }));
}
