// Which task goes first where tasks compete for memory, GPUs, threads or a worker's remaining time.

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace std::chrono_literals;

namespace weft::detail::scheduler {
namespace {

constexpr WorkerLoad wide_window{.idle_window_end = 10'000, .window_end = 10'000};

struct FairnessFixture : CoreFixture {
  PeerId add_open_worker(const std::string& name, const ResourceSet& capacity) {
    const PeerId worker = add_worker(name, capacity);
    report(worker, [](Report& r) { r.load = wide_window; });
    return worker;
  }
  void finish(PeerId worker, TaskId id) {
    report(worker, [&](Report& r) { r.results = {{.id = id}}; });
  }
};

}  // namespace

TEST_CASE_METHOD(FairnessFixture, "Backfill: only tasks that end in time, or leave enough, pass a large one") {
  const PeerId worker = add_open_worker("w", {.cpus = 8, .memory = 100});
  const TaskId running = submit({}, needing({.memory = 30, .duration = 1min}));
  const bool by_priority = GENERATE(true, false);
  const TaskId large = submit({}, policy({.priority = by_priority ? 1 : 0, .needs = {.memory = 90}}));
  REQUIRE(assigned_to(worker) == TaskIds{running});
  if (!by_priority) {
    finish(worker, submit({}, needing({.memory = 5})));  // The first task to pass it starts the large one's clock.
    (void)assigned_to(worker);
    advance(1s);
  }

  const TaskId slow = submit({}, needing({.memory = 30, .duration = 1h}));
  const TaskId brief = submit({}, needing({.memory = 30, .duration = 1s}));
  const TaskId tiny = submit({}, needing({.memory = 10, .duration = 1h}));
  CHECK(assigned_to(worker) == TaskIds{brief, tiny});
  finish(worker, brief);
  finish(worker, running);
  CHECK(assigned_to(worker) == TaskIds{large});
  finish(worker, large);
  CHECK(assigned_to(worker) == TaskIds{slow});
}

TEST_CASE_METHOD(FairnessFixture, "Backfill: a reservation does not keep out the task that a holder waits for") {
  const PeerId worker = add_open_worker("w", {.cpus = 8, .memory = 100});
  const TaskId holder = submit({}, needing({.memory = 30}));
  submit({}, policy({.priority = 1, .needs = {.memory = 90}}));
  const TaskId awaited = submit({}, needing({.memory = 20, .duration = 1h}));
  REQUIRE(assigned_to(worker) == TaskIds{holder});
  report(worker, [&](Report& r) { r.started = {holder}, r.waits = {{holder, {awaited}, false}}; });
  advance(1s);
  CHECK(assigned_to(worker) == TaskIds{awaited});
}

TEST_CASE_METHOD(FairnessFixture,
                 "WorkerDeadlines: a task waits for a worker with time, or else starts with a warning") {
  const PeerId ending = add_open_worker("ending", {.memory = 100});
  core.set_deadline(ending, now + 10min);
  const PeerId lasting = add_open_worker("lasting", {.memory = 100});
  const TaskPolicyPtr hour = needing({.memory = 100, .duration = 1h});
  const TaskId first = submit({}, hour);
  const TaskId second = submit({}, hour);
  CHECK(assigned_to(lasting) == TaskIds{first});
  CHECK(assigned_to(ending).empty());
  CHECK_THAT(core.explain().at(0).workers.back().verdict, ContainsSubstring("ends before"));

  core.set_deadline(lasting, now + 20min);
  advance(1s);
  CHECK(assigned_to(ending) == TaskIds{second});
  CHECK_THAT(orders_for(client).warnings.at(0), ContainsSubstring("no worker has that long left"));
}

TEST_CASE_METHOD(FairnessFixture, "WorkerDeadlines: a gang takes the workers with time, if there are enough") {
  const PeerId ending = add_open_worker("a", {});
  core.set_deadline(ending, now + 10min);
  const PeerId first = add_open_worker("b", {});
  const bool are_enough = GENERATE(true, false);
  const PeerId second = are_enough ? add_open_worker("c", {}) : ending;
  const TaskPolicyPtr pair = needing({.gang = 2, .duration = 1h});
  submit({}, pair);
  submit({}, pair);
  CHECK(assigned_to(first).size() == 1);
  CHECK(assigned_to(second).size() == 1);
  CHECK(assigned_to(ending).empty());
  const std::vector<std::string> warnings = orders_for(client).warnings;
  REQUIRE(warnings.size() == (are_enough ? 0 : 1));
  if (!are_enough) CHECK_THAT(warnings[0], ContainsSubstring("too few workers have that long left"));
}

TEST_CASE_METHOD(FairnessFixture, "WorkerDeadlines: a gang waits for one set of new jobs, even if they start apart") {
  core.set_expected_capacity({.job_pools = JobPools{{JobPool{}}}});
  const auto add_job = [&](const std::string& name) {
    const PeerId worker = add_worker(name);
    core.set_deadline(worker, now + 1min);
    report(worker, [](Report& r) { r.load = wide_window; });
    return worker;
  };
  const PeerId oldest = add_job("a");
  advance(30s);
  const PeerId old = add_job("b");
  const TaskPolicyPtr pair = needing({.gang = 2, .duration = 50s});
  submit({}, pair);
  submit({}, pair);
  advance(30s);
  CHECK(assigned_to(oldest).empty());
  core.remove_peer(oldest, {}, now);
  const PeerId young = add_job("c");
  advance(30s);
  CHECK(assigned_to(old).empty());
  core.remove_peer(old, {}, now);
  const PeerId youngest = add_job("d");
  advance(1s);
  CHECK(assigned_to(young).size() == 1);
  CHECK(assigned_to(youngest).size() == 1);
}

TEST_CASE_METHOD(FairnessFixture, "GangReservation: it moves on from a worker that has run short of time") {
  const ResourceSet capacity{.memory = 100};
  const PeerId aging = add_open_worker("a", capacity);
  core.set_deadline(aging, now + 1h + 5s);
  const PeerId first = add_open_worker("b", capacity);
  const PeerId second = add_open_worker("c", capacity);
  for (int i = 0; i < 3; ++i) submit({}, needing(capacity));
  const TaskId on_second = assigned_to(second).at(0);
  const TaskPolicyPtr pair = needing({.memory = 100, .gang = 2, .duration = 1h});
  submit({}, pair);
  submit({}, pair);
  advance(10s);
  submit({}, needing(capacity));
  finish(second, on_second);
  CHECK(assigned_to(second).empty());
  finish(first, assigned_to(first).at(0));
  CHECK(assigned_to(second).size() == 1);
}

TEST_CASE_METHOD(FairnessFixture, "ReadyPools: distinct estimates share a few pools, and each is held to its own") {
  const PeerId worker = add_open_worker("w", {.memory = 1'000'000});
  TaskIds ids;
  for (std::uint64_t i = 0; i < 300; ++i) ids.push_back(submit({}, needing({.memory = 999'800 + i})));
  CHECK(core.pools().size() < 40);
  std::size_t ran = 0;
  for (TaskIds next = assigned_to(worker); !next.empty(); next = assigned_to(worker), ++ran) finish(worker, next.at(0));
  CHECK(ran == 201);
}

TEST_CASE_METHOD(FairnessFixture, "NeededTasks: a saturated worker is sent only the task that a wait lacks next") {
  const PeerId worker = add_worker("w");
  const TaskId waiter = submit();
  report(worker, [&](Report& r) {
    r.started = {waiter},
    r.load = WorkerLoad{.idle_window_end = 100, .window_end = 100, .takes_roots = false, .saturated = true};
  });
  submit();
  const TaskIds inputs{submit(), submit()};
  const TaskId awaited = submit(inputs);
  REQUIRE(assigned_to(worker) == TaskIds{waiter});
  report(worker, [&](Report& r) { r.waits = {{waiter, {awaited}, false}}; });
  CHECK(assigned_to(worker) == TaskIds{inputs[0]});
  finish(worker, inputs[0]);
  CHECK(assigned_to(worker).at(0) == inputs[1]);
}

TEST_CASE_METHOD(FairnessFixture, "GpuLending: a waiting holder lends its GPU to what it waits for, and to no other") {
  const PeerId worker = add_worker("w", {.gpus = 1});
  const TaskPolicyPtr gpu = needing({.gpus = 1});
  const TaskId holder = submit({}, gpu);
  submit({}, gpu);
  const TaskId input = submit({}, gpu);
  const TaskId awaited = submit({input}, needing({.workers = {"w"}}));
  REQUIRE(assigned_to(worker) == TaskIds{holder});
  report(worker, [&](Report& r) {
    r.started = {holder}, r.waits = {{holder, {awaited}, false}}, r.load = wide_window;
  });
  const std::vector<TaskSpec> assigns = orders_for(worker).assigns;
  REQUIRE(assigns.size() == 1);
  CHECK((assigns[0].id == input && assigns[0].place == TaskSpec::Place::borrowing));
}

TEST_CASE_METHOD(FairnessFixture, "GpuLending: a task waits for a busy GPU rather than borrow one that ends too soon") {
  const TaskPolicyPtr gpu = needing({.gpus = 1});
  const PeerId lasting = add_worker("lasting", {.gpus = 1});
  const TaskId busy = submit({}, gpu);
  const PeerId ending = add_worker("ending", {.gpus = 1});
  core.set_deadline(ending, now + 10min);
  const TaskId holder = submit({}, gpu);
  const TaskId awaited = submit({}, needing({.gpus = 1, .duration = 1h}));
  report(ending, [&](Report& r) {
    r.started = {holder}, r.waits = {{holder, {awaited}, false}}, r.load = wide_window;
  });
  advance(2s);
  CHECK(assigned_to(ending) == TaskIds{holder});
  report(lasting, [&](Report& r) { r.results = {{.id = busy}}, r.load = wide_window; });
  CHECK(assigned_to(lasting) == TaskIds{busy, awaited});
}

TEST_CASE_METHOD(FairnessFixture,
                 "Dispatcher: tasks share a GPU as far as its memory goes, and never with a whole one") {
  const PeerId worker = add_open_worker("w", {.gpus = 1, .gpu_memory = 100});
  const TaskPolicyPtr part = needing({.gpus = 1, .gpu_memory = 40});
  const TaskIds parts{submit({}, part), submit({}, part), submit({}, part)};
  CHECK(assigned_to(worker) == TaskIds{parts[0], parts[1]});
  finish(worker, parts[0]);
  const TaskId whole = submit({}, needing({.gpus = 1}));
  CHECK(assigned_to(worker) == TaskIds{parts[2]});
  finish(worker, parts[1]);
  CHECK(assigned_to(worker).empty());
  finish(worker, parts[2]);
  CHECK(assigned_to(worker) == TaskIds{whole});
}

}  // namespace weft::detail::scheduler
