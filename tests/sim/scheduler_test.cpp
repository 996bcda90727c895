// Single races and limits of the scheduler's core, by hand.

#include "tests/sim/bench.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;
using sim::Bench;

TEST_CASE_METHOD(Bench, "a task that no worker can take gets a warning and then an error") {
  add_worker("small");
  submit({}, std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.gpus = 1}}));
  pass(9s);
  CHECK(mail(client).empty());
  pass(2s);
  const Orders warned = mail(client);
  REQUIRE(warned.warnings.size() == 1);
  CHECK_THAT(warned.warnings[0], ContainsSubstring("1 gpu") && ContainsSubstring("small has 1 cpu"));
  pass(48s);
  CHECK(mail(client).empty());
  pass(2s);
  const Orders failed = mail(client);
  REQUIRE(failed.results.size() == 1);
  CHECK(failed.results[0].failure->kind == Failure::Kind::unschedulable);
}

TEST_CASE_METHOD(Bench, "time in the batch queue does not count against a task") {
  core.set_outlook({.job_worker = ResourceSet{}, .jobs_pending = true});
  submit();
  pass(10min);
  CHECK(mail(client).results.empty());
  core.set_outlook({.job_worker = ResourceSet{}});
  pass(1min);
  CHECK(mail(client).results.size() == 1);
}

TEST_CASE_METHOD(Bench, "a worker that asks for a result in the batch that reports it is answered") {
  const PeerId worker = add_worker("w");
  const TaskId first = submit();
  submit({first});
  REQUIRE(mail(worker).assigns.size() == 2);
  say(worker, [&](Report& r) {
    r.holds = {first};
    r.results = {{.id = first}};
  });
  const Orders orders = mail(worker);
  REQUIRE(orders.results.size() == 1);
  CHECK(orders.results[0].id == first);
}

TEST_CASE_METHOD(Bench, "a result from a worker that does not have the task changes nothing") {
  const PeerId worker = add_worker("w");
  const TaskId task = submit();
  const PeerId other = add_worker("other");
  say(other, [&](Report& r) { r.results = {{.id = task, .kind = Result::Kind::stored, .size = 5000}}; });
  CHECK(mail(client).empty());
  CHECK(mail(other).drops == TaskIds{task});
  say(worker, [&](Report& r) { r.results = {{.id = task}}; });
  CHECK(mail(client).results.size() == 1);
}

TEST_CASE("a root that cannot go does not use up a short pass") {
  Bench bench{{.steps_per_pass = 1}};
  const PeerId worker = bench.add_worker("w");
  bench.say(worker,
            [](Report& r) { r.load = WorkerLoad{.idle_window_end = 1, .window_end = 1, .takes_roots = false}; });
  const TaskId child = make_task_id(bench.client, 2);
  Report report;
  report.submits = {{.id = make_task_id(bench.client, 1), .function = FunctionId{1}},
                    {.id = child,
                     .function = FunctionId{1},
                     .policy = std::make_shared<const TaskPolicy>(TaskPolicy{.priority = -1}),
                     .level = level::nested}};
  bench.core.receive(bench.client, report, bench.now);
  for (int pass = 0; pass < 10; ++pass) bench.core.schedule(bench.now);
  CHECK(bench.mail(worker).assigns.at(0).id == child);
}

TEST_CASE_METHOD(Bench, "ids that make no sense are protocol errors") {
  submit();
  const TaskSpec spec =
      GENERATE_REF(TaskSpec{.id = make_task_id(client, 1)}, TaskSpec{.id = make_task_id(PeerId{7}, 1)},
                   TaskSpec{.id = make_task_id(client, 2), .inputs = {make_task_id(client, 3)}},
                   TaskSpec{.id = make_task_id(client, 2), .futures = {make_task_id(PeerId{7}, 1)}},
                   TaskSpec{.id = make_task_id(client, 2), .place = TaskSpec::Place::here});
  CHECK_THROWS_AS(say(client, [&](Report& r) { r.submits = {spec}; }), ProtocolError);
  core.remove_peer(client, {}, now);
  CHECK(core.counts().held == 0);
}

// Or a parent on its worker would be lost with it, and submit the gang again, for ever.
TEST_CASE_METHOD(Bench, "a member that ignores its stop flag is charged, unless its gang lost a worker") {
  const PeerId deaf = add_worker("deaf");
  const PeerId other = add_worker("other");
  const auto policy = std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.gang = 2}});
  const TaskIds members{submit({}, policy), submit({}, policy)};
  REQUIRE(mail(deaf).assigns.at(0).id == members[0]);
  const bool lost = GENERATE(false, true);
  if (lost)
    core.remove_peer(other, {}, now);
  else
    say(other, [&](Report& r) {
      r.member_failures = {{members[1], make_failure(Failure::Kind::threw, "as planned")}};
    });
  CHECK(mail(deaf).interrupts.size() == 1);
  say(deaf, [&](Report& r) { r.unresponsive = r.retries = {members[0]}; });
  const PeerId next = add_worker("next", {.gpus = 1});
  const TaskSpec child{.id = make_task_id(client, ++submitted),
                       .function = FunctionId{1},
                       .policy = std::make_shared<const TaskPolicy>(TaskPolicy{.needs = {.gpus = 1}}),
                       .level = level::nested};
  say(client, [&](Report& r) { r.submits = {child}; });
  CHECK(mail(next).crash_records.empty() == lost);
}
