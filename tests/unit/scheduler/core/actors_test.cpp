// Where the scheduler places actors, how many of their calls it sends ahead, and what it keeps away from them.

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

struct ActorFixture : CoreFixture {
  TaskId submit_actor(ResourceSet needs = {}) {
    needs.is_actor = true;
    return submit({}, policy({.needs = std::move(needs), .actor_role = ActorRole::movable}));
  }
  TaskId build_actor(PeerId worker, const ResourceSet& needs = {}) {
    const TaskId actor = submit_actor(needs);
    REQUIRE(assigned_to(worker) == TaskIds{actor});
    report(worker, [&](Report& r) {
      r.built_actors = {actor};
      r.load = WorkerLoad{.idle_window_end = 2, .window_end = 2};
    });
    return actor;
  }
  TaskIds call(TaskId actor, std::size_t count = 1) {
    TaskIds calls;
    report(client, [&](Report& r) {
      for (std::size_t i = 0; i < count; ++i) {
        calls.push_back(make_task_id(client, ++submitted));
        r.submits.push_back(
            {.id = calls.back(), .function = FunctionId{2}, .futures = {actor}, .policy = actor_call_policy()});
      }
    });
    return calls;
  }
};

}  // namespace

TEST_CASE_METHOD(ActorFixture, "Dispatcher: actors are spread evenly, over the workers without a GPU") {
  const PeerId with_gpu = add_worker("gpu", {.gpus = 1});
  const std::array workers{add_worker("a"), add_worker("b")};
  for (int i = 0; i < 10; ++i) submit_actor();
  for (const PeerId worker : workers) CHECK(assigned_to(worker).size() == 5);
  CHECK(assigned_to(with_gpu).empty());
}

TEST_CASE_METHOD(ActorFixture, "ActorDispatcher: a worker is sent a bounded number of calls, in order") {
  const PeerId worker = add_worker("w");
  const TaskIds calls = call(build_actor(worker), 5000);
  TaskIds sent = assigned_to(worker);
  CHECK(sent.size() < calls.size());
  report(worker, [&](Report& r) {
    for (const TaskId id : sent) r.results.push_back({.id = id});
  });
  for (const TaskId id : assigned_to(worker)) sent.push_back(id);
  CHECK((sent == calls));
}

TEST_CASE_METHOD(ActorFixture, "WorkerLossHandler: a task that has crashed joins an actor only if no worker has none") {
  const PeerId first = add_worker("first");
  const TaskId task = submit();
  REQUIRE(assigned_to(first) == TaskIds{task});
  const PeerId with_actor = add_worker("with-actor");
  build_actor(with_actor, {.workers = {"with-actor"}});
  core.expect_worker("first", ResourceSet{});
  core.remove_peer(first, {WorkerExit::Cause::crashed, "crashed", "", {{root_path(task), root_path(task)}}}, now);
  advance(10s);
  CHECK(assigned_to(with_actor).empty());

  core.expect_worker("first", std::nullopt);
  const PeerId chosen = GENERATE(false, true) ? add_worker("first") : with_actor;
  advance(1s);
  CHECK(assigned_to(chosen) == TaskIds{task});
}

TEST_CASE_METHOD(ActorFixture, "SharedStateWaits: clients are told once that a task lacks what an idle actor keeps") {
  const PeerId worker = add_worker("w", {.gpus = 1});
  build_actor(worker, {.gpus = 1});
  advance(1min);
  submit({}, needing({.gpus = 1}));
  advance(29s);
  CHECK(orders_for(client).warnings.empty());
  advance(2min);
  const std::vector<std::string> warnings = orders_for(client).warnings;
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], ContainsSubstring("keeps 1 gpu until its last handle is dropped"));
  CHECK(assigned_to(worker).empty());
}

TEST_CASE_METHOD(ActorFixture, "TaskTransitions: clients are told of failed calls whose futures they have dropped") {
  const PeerId worker = add_worker("w");
  const TaskIds calls = call(build_actor(worker), 100);
  const bool are_dropped = GENERATE(false, true);
  if (are_dropped) report(client, [&](Report& r) { r.releases = calls; });
  report(worker, [&](Report& r) {
    const FailurePtr failure = make_failure(Failure::Kind::threw, "a bad entry");
    for (const TaskId id : calls) r.results.push_back({.id = id, .kind = Result::Kind::failed, .failure = failure});
  });
  const std::vector<std::string> warnings = core.take_warnings();
  CHECK(warnings.size() == (are_dropped ? 7 : 0));
  for (const std::string& warning : warnings)
    CHECK_THAT(warning, ContainsSubstring("future was dropped") && ContainsSubstring("a bad entry"));
}

TEST_CASE("Dispatcher: a crash suspect goes beside actors if the other workers lack time for it") {
  using namespace weft::detail;
  scheduler::CoreFixture f;
  const PeerId with_actor = f.add_worker("a");
  const TaskId actor = f.submit({}, scheduler::policy({.needs = {.is_actor = true}, .actor_role = ActorRole::movable}));
  REQUIRE(f.assigned_to(with_actor) == TaskIds{actor});
  f.report(with_actor, [&](Report& r) { r.built_actors = {actor}, r.load = {9, 9}; });
  const PeerId other = f.add_worker("b");
  const bool lacks_time = GENERATE(false, true);
  f.core.set_deadline(other, f.now + std::chrono::hours{lacks_time ? 1 : 3});
  const TaskId task = f.submit({}, scheduler::needing({.duration = std::chrono::hours{2}, .avoids_actors = true}));
  CHECK(f.assigned_to(lacks_time ? with_actor : other) == TaskIds{task});
}
