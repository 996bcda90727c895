// How the whole core handles single events and races: reports, joins, setups, losses and timeouts.

#include <cstring>

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

// Returns the value of a first_of, which is the position of the input that ended first.
std::size_t position_in(const Orders& orders, TaskId first_of) {
  std::size_t position = 0;
  std::memcpy(&position, result_in(orders, first_of).value().value.head.data(), sizeof position);
  return position;
}

TaskId add_setup(CoreFixture& fixture) {
  const TaskId id = make_task_id(fixture.client, ++fixture.submitted);
  const auto options = policy({.needs = {.cpus = 0}, .is_setup = true});
  fixture.report(fixture.client,
                 [&](Report& r) { r.setups = {{.id = id, .function = FunctionId{1}, .policy = options}}; });
  return id;
}

}  // namespace

TEST_CASE_METHOD(CoreFixture,
                 "TaskTransitions: a first_of picks the first result in a report, and no join is sent to a worker") {
  const PeerId worker = add_worker("w", {.cpus = 3});
  const TaskIds inputs{submit(), submit(), submit()};
  const TaskId first_of = submit(inputs, nullptr, FunctionId::first_of);
  const TaskId all = submit(inputs, nullptr, FunctionId::all_of);
  CHECK(orders_for(worker).assigns.size() == 3);
  const auto stored = [](TaskId id) { return Result{.id = id, .kind = Result::Kind::stored, .size = 1 << 30}; };
  report(worker, [&](Report& r) { r.results = {stored(inputs[2]), stored(inputs[0])}; });
  const Orders first = orders_for(client);
  CHECK(position_in(first, first_of) == 2);
  CHECK_FALSE(result_in(first, all));
  report(worker, [&](Report& r) { r.results = {stored(inputs[1])}; });
  CHECK(result_in(orders_for(client), all).value().kind == Result::Kind::value);
  CHECK(orders_for(worker).empty());
}

TEST_CASE_METHOD(CoreFixture, "TaskTransitions: a long chain of joins ends without recursion") {
  const PeerId worker = add_worker("w");
  const TaskId first = submit();
  report(client, [&](Report& r) {
    for (int i = 0; i < 50'000; ++i, ++submitted) {
      r.submits.push_back({.id = make_task_id(client, submitted + 1),
                           .function = i % 2 == 0 ? FunctionId::all_of : FunctionId::first_of,
                           .inputs = {make_task_id(client, submitted)}});
    }
  });
  report(worker, [&](Report& r) { r.results = {{.id = first}}; });
  CHECK_FALSE(core.has_pending_tasks());
}

TEST_CASE_METHOD(CoreFixture,
                 "DeadlockDetector: a wait for a first_of is a deadlock only if none of its inputs can end") {
  const PeerId worker = add_worker("w", {.cpus = 2});
  const TaskId waiter = submit();
  const bool has_way_out = GENERATE(false, true);
  const TaskId first_of = submit({submit({waiter}), has_way_out ? submit() : waiter}, nullptr, FunctionId::first_of);
  report(worker, [&](Report& r) { r.waits = {{waiter, {first_of}, false}}; });
  advance(2s);
  const std::optional<Result> result = result_in(orders_for(client), waiter);
  REQUIRE(result.has_value() == !has_way_out);
  if (result) CHECK(result->failure->kind == Failure::Kind::unschedulable);
}

TEST_CASE_METHOD(CoreFixture,
                 "SetupRegistry: a setup goes to later workers for as long as its client or a detached task remains") {
  const PeerId worker = add_worker("w");
  const TaskId task = submit();
  const TaskId setup = add_setup(*this);
  CHECK(orders_for(worker).assigns.back().id == setup);
  report(client, [&](Report& r) { r.detached = {task}; });
  core.remove_peer(client, {}, now);
  CHECK(orders_for(add_worker("during")).assigns.at(0).id == setup);
  report(worker, [&](Report& r) { r.results = {{.id = task}}; });
  CHECK(orders_for(worker).stops.at(0).id == setup);
  CHECK(orders_for(add_worker("after")).assigns.empty());
}

TEST_CASE_METHOD(CoreFixture, "UnschedulableWatch: a task that no worker can take gets a warning and then an error") {
  add_worker("small");
  submit({}, policy({.needs = {.gpus = 1}}));
  advance(9s);
  CHECK(orders_for(client).empty());
  advance(2s);
  const Orders warned = orders_for(client);
  REQUIRE(warned.warnings.size() == 1);
  CHECK_THAT(warned.warnings[0], ContainsSubstring("1 gpu") && ContainsSubstring("small has 1 cpu"));
  advance(48s);
  CHECK(orders_for(client).empty());
  advance(2s);
  const Orders failed = orders_for(client);
  REQUIRE(failed.results.size() == 1);
  CHECK(failed.results[0].failure->kind == Failure::Kind::unschedulable);
}

TEST_CASE_METHOD(CoreFixture, "UnschedulableWatch: time in the batch queue does not count against a task") {
  core.set_expected_capacity({.job_pools = JobPools{{JobPool{.any_pending = true}}}});
  submit();
  advance(10min);
  CHECK(orders_for(client).results.empty());
  core.set_expected_capacity({.job_pools = JobPools{{JobPool{}}}});
  advance(1min);
  CHECK(orders_for(client).results.size() == 1);
}

TEST_CASE_METHOD(CoreFixture,
                 "ReportHandler: a worker that asks for a result in the batch that reports it is answered") {
  const PeerId worker = add_worker("w");
  const TaskId first = submit();
  submit({first});
  REQUIRE(orders_for(worker).assigns.size() == 2);
  report(worker, [&](Report& r) {
    r.holds = {first};
    r.results = {{.id = first}};
  });
  const Orders orders = orders_for(worker);
  REQUIRE(orders.results.size() == 1);
  CHECK(orders.results[0].id == first);
}

TEST_CASE_METHOD(CoreFixture, "ReportHandler: a result from a worker that does not have the task changes nothing") {
  const PeerId worker = add_worker("w");
  const TaskId task = submit();
  const PeerId other = add_worker("other");
  report(other, [&](Report& r) { r.results = {{.id = task, .kind = Result::Kind::stored, .size = 5000}}; });
  CHECK(orders_for(client).empty());
  CHECK(orders_for(other).drops == TaskIds{task});
  report(worker, [&](Report& r) { r.results = {{.id = task}}; });
  CHECK(orders_for(client).results.size() == 1);
}

TEST_CASE("Dispatcher: a root task that no worker takes does not use up a short pass") {
  CoreFixture fixture{{.steps_per_pass = 1}};
  const PeerId worker = fixture.add_worker("w");
  fixture.report(worker,
                 [](Report& r) { r.load = WorkerLoad{.idle_window_end = 1, .window_end = 1, .takes_roots = false}; });
  const TaskId child = make_task_id(fixture.client, 2);
  Report report;
  report.submits = {
      {.id = make_task_id(fixture.client, 1), .function = FunctionId{1}},
      {.id = child, .function = FunctionId{1}, .policy = policy({.priority = -1}), .level = level::nested}};
  fixture.core.receive(fixture.client, report, fixture.now);
  for (int pass = 0; pass < 10; ++pass) fixture.core.schedule(fixture.now);
  CHECK(fixture.orders_for(worker).assigns.at(0).id == child);
}

TEST_CASE_METHOD(CoreFixture, "SubmissionHandler: invalid ids are protocol errors") {
  submit();
  const TaskSpec spec =
      GENERATE_REF(TaskSpec{.id = make_task_id(client, 1)}, TaskSpec{.id = make_task_id(PeerId{7}, 1)},
                   TaskSpec{.id = make_task_id(client, 2), .inputs = {make_task_id(client, 3)}},
                   TaskSpec{.id = make_task_id(client, 2), .futures = {make_task_id(PeerId{7}, 1)}},
                   TaskSpec{.id = make_task_id(client, 2), .place = TaskSpec::Place::here});
  CHECK_THROWS_AS(report(client, [&](Report& r) { r.submits = {spec}; }), ProtocolError);
  core.remove_peer(client, {}, now);
  CHECK(core.counts().held == 0);
}

// Without the charge, a parent on the member's worker would be lost with each replacement of that worker, and would
// submit the gang again for ever.
TEST_CASE_METHOD(CoreFixture,
                 "ReportHandler: a member that ignores its stop flag is charged, unless its gang lost a worker") {
  const PeerId unresponsive = add_worker("rank-0");
  const PeerId other = add_worker("rank-1");
  const auto options = policy({.needs = {.gang = 2}});
  const TaskIds members{submit({}, options), submit({}, options)};
  REQUIRE(orders_for(unresponsive).assigns.at(0).id == members[0]);
  const bool lost = GENERATE(false, true);
  if (lost)
    core.remove_peer(other, {}, now);
  else
    report(other, [&](Report& r) {
      r.member_failures = {{members[1], make_failure(Failure::Kind::threw, "as planned")}};
    });
  CHECK(orders_for(unresponsive).interrupts.size() == 1);
  report(unresponsive, [&](Report& r) { r.unresponsive = r.retries = {members[0]}; });
  const PeerId next = add_worker("next", {.gpus = 1});
  const TaskSpec child{.id = make_task_id(client, ++submitted),
                       .function = FunctionId{1},
                       .policy = policy({.needs = {.gpus = 1}}),
                       .level = level::nested};
  report(client, [&](Report& r) { r.submits = {child}; });
  CHECK(orders_for(next).crash_records.empty() == lost);
}

TEST_CASE_METHOD(CoreFixture,
                 "WorkerLossHandler: a lost worker's task is run again, after the input that was lost with it") {
  const PeerId lost = add_worker("lost");
  const TaskId input = submit();
  const TaskId task = submit({input});
  report(lost, [&](Report& r) { r.started = {task}, r.results = {stored_result(input, 2000)}; });
  core.remove_peer(lost, {}, now);
  const PeerId next = add_worker("next");
  run_passes();
  const Orders orders = orders_for(next);
  REQUIRE(orders.assigns.size() == 2);
  CHECK((orders.assigns[0].id == input && orders.assigns[1].id == task && orders.assigns[1].losses == 1));
}

TEST_CASE("LineageTrimmer: a lost value whose lineage was dropped for the budget fails") {
  CoreFixture fixture{{.lineage_budget = 1}};
  const PeerId worker = fixture.add_worker("w");
  const TaskId input = fixture.submit();
  const TaskId task = fixture.submit({input});
  fixture.report(worker, [&](Report& r) { r.results = {stored_result(input, 2000), stored_result(task, 2000)}; });
  fixture.core.remove_peer(worker, {}, fixture.now);
  fixture.run_passes();
  const Orders orders = fixture.orders_for(fixture.client);
  CHECK_THAT(result_in(orders, task).value().failure->text, ContainsSubstring("lineage was dropped"));
  CHECK_FALSE(result_in(orders, input));
}

TEST_CASE(
    "CheckpointHandler: a result that cannot be loaded is computed again, although the checkpoint still lists it") {
  CoreFixture fixture{{.checkpointing = true}};
  SchedulerCore& core = fixture.core;
  const PeerId worker = fixture.add_worker("w");
  const TaskId task = fixture.submit({}, policy({.durable = true}));
  core.looked_up(core.take_checkpoint_requests().lookups.at(0), CheckpointHit{2000});
  fixture.report(fixture.client, [&](Report& r) { r.misses = {{task, PeerId::none, false}}; });
  core.load_failed(core.take_checkpoint_requests().loads.at(0));
  core.looked_up(core.take_checkpoint_requests().lookups.at(0), CheckpointHit{2000});
  fixture.run_passes();
  CHECK(fixture.assigned_to(worker) == TaskIds{task});
}

TEST_CASE_METHOD(CoreFixture, "ReportHandler: a worker that cannot read a forgotten task's value is told so") {
  const TaskId task = submit();
  report(client, [&](Report& r) { r.releases = {task}; });
  const PeerId worker = add_worker("w");
  report(worker, [&](Report& r) { r.misses = {{task, worker, false}}; });
  CHECK(result_in(orders_for(worker), task).value().failure->kind == Failure::Kind::data_lost);
}

TEST_CASE_METHOD(CoreFixture, "WaitExplainer: the explanation says what the workers lack") {
  add_worker("small");
  submit({submit({}, needing({.cpus = 2}))});
  const std::vector<WaitGroup> groups = core.explain();
  REQUIRE(groups.size() == 2);
  CHECK((groups[0].stuck && groups[0].workers.at(0).verdict == "too few slots"));
  CHECK_THAT(groups[0].advice, ContainsSubstring("nthreads"));
  CHECK_THAT(groups[1].reason, ContainsSubstring("waiting for inputs"));
}

TEST_CASE_METHOD(CoreFixture,
                 "WaitExplainer: the members of a gang that is too large do not wait for inputs or slots") {
  add_worker("a");
  add_worker("b");
  const TaskPolicyPtr five = needing({.gang = 5});
  for (int member = 0; member < 5; ++member) submit({}, five);
  const std::vector<WaitGroup> groups = core.explain();
  REQUIRE(groups.size() == 2);
  CHECK(groups[0].reason == "too few workers have what its gang takes");
  CHECK(groups[0].workers.at(0).verdict == "can take one member");
  CHECK(groups[1].count == 4);
  CHECK_THAT(groups[1].reason, ContainsSubstring("their gang"));
}
