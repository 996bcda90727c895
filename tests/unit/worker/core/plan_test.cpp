// A worker's side of a plan: pushes, and giving planned tasks back.

#include "tests/unit/worker/core/fixtures.hpp"

namespace core_test {
namespace {

constexpr TaskId elsewhere = make_task_id(PeerId{7}, 1);

struct PlanFixture : CoreFixture {
  TaskId assign_planned(const InputIds& inputs) {
    return assign({.inputs = inputs, .place = TaskSpec::Place::planned});
  }
  void order_push(TaskId id, const std::string& address) {
    Orders orders;
    orders.pushes = {{id, std::make_shared<const std::string>(address)}};
    receive(std::move(orders));
  }
  WorkerLoad load() {
    core.complete_report();
    return report.load.value();
  }
};

}  // namespace

TEST_CASE_METHOD(PlanFixture, "ResultPusher: a small result goes once to each reader, and no other outcome does") {
  const TaskId id = assign();
  for (const char* address : {"a:1", "b:1", "a:1"}) order_push(id, address);
  SECTION("small") {
    finish(id, {.value = value_of(2000)});
    CHECK(pushed_to == std::vector<std::string>{"a:1", "b:1"});
  }
  SECTION("large or failed") {
    finish(id, GENERATE(true, false) ? Outcome{.value = value_of(push_limit)}
                                     : Outcome{.failure = make_failure(Failure::Kind::threw, "no")});
    CHECK(pushed_to.empty());
  }
}

TEST_CASE_METHOD(PlanFixture, "ResultPusher: a planned task starts on a push, or else on the scheduler's word") {
  const TaskId reader = assign_planned({elsewhere});
  CHECK(report.holds == TaskIds{elsewhere});
  CHECK(core.expects_pushes());
  core.on_pushed(make_task_id(PeerId{7}, 2), Bytes{"for nobody"});
  CHECK(running().empty());
  if (GENERATE(true, false)) core.on_pushed(elsewhere, Bytes{"value"});
  if (running().empty()) {
    Orders orders;
    orders.results = {{.id = elsewhere, .value = {Bytes{"value"}}}};
    receive(std::move(orders));
  }
  CHECK(futures.find(elsewhere)->value.head.view() == "value");
  finish(reader);
  CHECK(report.new_replicas.empty());
  CHECK(futures.size() == 0);
}

TEST_CASE_METHOD(PlanFixture,
                 "Rebalancer: a worker that is stuck in a long task returns its plan, and takes no other") {
  const TaskId slow = assign();
  const TaskId first = assign_planned({elsewhere});
  const TaskId second = assign_planned({first});
  tick();
  CHECK(report.returns.empty());
  CHECK(load().plan_window_end != 0);
  advance(100ms);
  CHECK(report.returns == TaskIds{second, first});
  CHECK(load().plan_window_end == 0);
  finish(slow);
  CHECK(load().plan_window_end != 0);
}

TEST_CASE_METHOD(PlanFixture, "Rebalancer: an idle worker returns planned tasks whose inputs do not come") {
  const TaskId planned = assign_planned({elsewhere});
  advance(100ms);
  CHECK(report.returns.empty());
  CHECK(core.tick(clock) < clock + 1s);
  advance(1s);
  CHECK(report.returns == TaskIds{planned});
}

TEST_CASE_METHOD(PlanFixture, "Rebalancer: a draining worker returns planned tasks without waiting for their inputs") {
  const TaskId planned = assign_planned({elsewhere});
  Orders orders;
  orders.drain = true;
  receive(std::move(orders));
  tick();
  CHECK(report.returns == TaskIds{planned});
}

TEST_CASE_METHOD(PlanFixture, "Rebalancer: a planned task is stolen only once it has been ready for a while") {
  assign();
  tick();
  const TaskId planned = assign_planned({});
  Orders recall;
  recall.recall = 1;
  receive(recall);
  CHECK(report.returns.empty());
  tick(5ms);
  receive(recall);
  CHECK(report.returns == TaskIds{planned});
}

}  // namespace core_test
