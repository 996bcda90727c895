// How a worker treats tasks that call actors or poll primitives.

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

TEST_CASE_METHOD(CoreFixture, "TaskLifecycle: a task's next try finds the reader of a call only along with that call") {
  const TaskId parent = assign();
  const auto call_and_read = [&] {
    LocalTask& task = *task_of(*futures.find(parent));
    FutureState& actor = futures.acquire(make_task_id(PeerId{1}, 100));
    FutureState& call = core.submit_child(task, {&functions[0], {}, {}, {&actor}, actor_call_policy()});
    const SurvivingChild made{parent, report.submits.empty() ? TaskPath{} : report.submits.back().path, call.id};
    FutureState& reader = core.submit_child(task, {&functions[0], {}, {&call}, {}, shared({.needs = {.memory = 1}})});
    return std::pair{made, SurvivingChild{parent, reader.path, reader.id}};
  };
  const auto [call, reader] = call_and_read();
  finish(parent, {.input_lost = true});

  const bool call_survives = GENERATE(false, true);
  Orders orders;
  orders.assigns = {{.id = parent, .function = plain}};
  orders.children = {reader};
  if (call_survives) orders.children.push_back(call);
  receive(std::move(orders));
  const auto [second_call, second_reader] = call_and_read();
  CHECK((second_call.id == call.id) == call_survives);
  CHECK((second_reader.id == reader.id) == call_survives);
}

TEST_CASE("WorkerCore: tasks that only poll do not keep out one that needs all their slots") {
  CoreFixture f{{.name = "w", .slots = 2}};
  const std::array pollers{f.assign(), f.assign()};
  const TaskId wide = f.assign({.policy = shared({.needs = {.cpus = 2}})});
  const bool only_poll = GENERATE(false, true);
  for (const TaskId poller : pollers) {
    f.core.yield(f.thread_of(poller), only_poll);
    f.advance(100ms);
  }
  CHECK(f.running().contains(wide) == only_poll);
}

TEST_CASE_METHOD(CoreFixture,
                 "CrashRecords: an actor that may have crashed a worker is built alone, and then needs no slot") {
  const TaskId before = assign();
  Orders orders;
  orders.crash_records = {{.path = root_path(make_task_id(PeerId{1}, assigned + 1)),
                           .suspicions = 1,
                           .alone = true,
                           .failure = make_failure(Failure::Kind::crashed, "was running")}};
  receive(std::move(orders));
  const TaskId actor = assign({.policy = shared({.needs = {.is_actor = true}, .actor_role = ActorRole::movable})});
  CHECK(running() == std::set{before});
  finish(before);
  const TaskId after = assign();
  CHECK(running() == std::set{actor});
  core.complete_report();
  CHECK((report.load->running == 1 && report.load->seceded == 0));
  finish(actor);

  Orders last;
  last.actors_to_destroy = {actor};
  receive(std::move(last));
  CHECK(running() == std::set{actor, after});
}
