// Tasks that are sent to workers ahead of their inputs, and the results that then arrive out of order.

#include <map>

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace std::chrono_literals;

namespace weft::detail::scheduler {
namespace {

constexpr FunctionId step_function{1};

struct PlanFixture : CoreFixture {
  PlanFixture() {
    for (const PeerId worker : {left, right}) set_plan_window(worker, 1000);
    set_run_time(10us);
  }
  void set_plan_window(PeerId worker, std::uint64_t end) {
    report(worker, [&](Report& r) { r.load = {.idle_window_end = 1, .window_end = 100, .plan_window_end = end}; });
  }
  void set_run_time(Duration time) {
    report(left, [&](Report& r) { r.task_counts = {{.function = step_function, .mean_duration = time}}; });
  }
  /// Submits a whole stencil in one report, and returns its rows.
  std::vector<TaskIds> submit_stencil(std::size_t width, std::size_t steps, const TaskPolicyPtr& options = nullptr) {
    std::vector<TaskIds> rows(steps);
    report(client, [&](Report& r) {
      for (std::size_t step = 0; step < steps; ++step) {
        for (std::size_t i = 0; i < width; ++i) {
          TaskSpec& spec = r.submits.emplace_back(TaskSpec{make_task_id(client, ++submitted), step_function});
          for (std::size_t from = i == 0 ? 0 : i - 1; step > 0 && from < std::min(i + 2, width); ++from)
            spec.inputs.push_back(rows[step - 1][from]);
          spec.policy = options;
          rows[step].push_back(spec.id);
        }
      }
    });
    take_orders();
    return rows;
  }
  void take_orders() {
    for (const PeerId worker : {left, right}) {
      const Orders orders = orders_for(worker);
      for (const TaskSpec& spec : orders.assigns) worker_of[spec.id] = worker;
      for (const PushOrder& push : orders.pushes) pushes[push.id] = *push.address;
    }
  }
  void finish(TaskId id) {
    report(worker_of.at(id), [&](Report& r) { r.results = {{.id = id}}; });
  }
  TaskIds results_for_client() {
    TaskIds ids;
    for (const Result& result : orders_for(client).results) ids.push_back(result.id);
    return ids;
  }

  PeerId left = add_worker("left");
  PeerId right = add_worker("right");
  std::map<TaskId, PeerId> worker_of;
  std::map<TaskId, std::string> pushes;
};

}  // namespace

TEST_CASE_METHOD(PlanFixture, "Planner: each worker gets half of every row, and only the border is pushed") {
  const std::vector<TaskIds> rows = submit_stencil(16, 12);
  REQUIRE(worker_of.size() == 16 * 12);
  const TaskIds& row = rows[10];
  for (std::size_t i = 0; i < row.size(); ++i) {
    CAPTURE(i);
    CHECK((worker_of[row[i]] == worker_of[row[0]]) == (i < 8));
    CHECK(worker_of[row[i]] == worker_of[rows[11][i]]);
    CHECK(pushes.contains(row[i]) == (i == 7 || i == 8));
  }
  CHECK(pushes[row[7]] == (worker_of[row[8]] == left ? "left:1" : "right:1"));
}

TEST_CASE_METHOD(PlanFixture, "Planner: long tasks, and those with large results, are placed only once ready") {
  if (GENERATE(true, false)) {
    set_run_time(100ms);
  } else {
    const TaskId large = submit();
    take_orders();
    report(worker_of.at(large), [&](Report& r) { r.results = {stored_result(large, 1 << 20)}; });
  }
  CHECK_FALSE(worker_of.contains(submit_stencil(4, 5)[4][2]));
  CHECK(pushes.empty());
}

TEST_CASE_METHOD(PlanFixture, "Planner: tasks that declare a duration are chained and planned if it is short") {
  const Duration duration = GENERATE(4ms, 5ms);
  const std::size_t width = GENERATE(1, 4);
  const std::vector<TaskIds> rows = submit_stencil(width, 5, needing({.duration = duration}));
  CHECK(worker_of.contains(rows[4][0]) == (duration == 4ms));
}

TEST_CASE_METHOD(PlanFixture, "Planner: a plan stops at a worker's window, and goes on when that opens") {
  set_plan_window(left, 10);
  const std::vector<TaskIds> rows = submit_stencil(2, 30);
  CHECK(worker_of.size() < 24);
  set_plan_window(left, 1000);
  take_orders();
  CHECK(worker_of.size() == 60);
}

TEST_CASE_METHOD(PlanFixture, "Planner: a worker without a window is left out of the plan") {
  set_plan_window(right, 0);
  const std::vector<TaskIds> rows = submit_stencil(4, 5);
  for (const TaskId id : rows[4]) CHECK(worker_of.at(id) == left);
}

TEST_CASE_METHOD(PlanFixture, "Planner: the tasks of a lost worker are planned again on the others") {
  const std::vector<TaskIds> rows = submit_stencil(2, 6);
  core.remove_peer(right, {}, now);
  run_passes();
  take_orders();
  finish(rows[0][0]);
  finish(rows[0][1]);
  take_orders();
  for (const TaskId id : rows[1]) CHECK(worker_of.at(id) == left);
}

TEST_CASE_METHOD(PlanFixture, "EarlyResults: a result is published only after those of the task's inputs") {
  const std::vector<TaskIds> rows = submit_stencil(2, 2);
  const TaskId reader = rows[1][0];
  finish(rows[0][0]);
  finish(reader);
  CHECK(results_for_client() == TaskIds{rows[0][0]});

  SECTION("the input is reported") {
    finish(rows[0][1]);
    CHECK(results_for_client() == TaskIds{rows[0][1], reader});
  }
  SECTION("the input's worker is silent") {
    advance(2s);
    CHECK(results_for_client() == TaskIds{reader});
  }
  SECTION("the input is cancelled") {
    report(client, [&](Report& r) { r.cancels = {{rows[0][1], make_failure(Failure::Kind::cancelled, "")}}; });
    CHECK(result_in(orders_for(client), reader).value().kind == Result::Kind::failed);
  }
  SECTION("the reader's worker is lost") {
    const PeerId lost = worker_of.at(reader);
    core.remove_peer(lost, {}, now);
    advance(2s);
    CHECK(results_for_client().empty());
  }
}

TEST_CASE_METHOD(PlanFixture,
                 "TaskTransitions: a task that has ended ahead of an input can be sent ahead of it again") {
  const std::vector<TaskIds> rows = submit_stencil(2, 2);
  const TaskId reader = rows[1][0];
  const PeerId lost = worker_of.at(reader);
  const PeerId other = lost == left ? right : left;
  REQUIRE(worker_of.at(rows[0][0]) != worker_of.at(rows[0][1]));
  finish(worker_of.at(rows[0][0]) == lost ? rows[0][0] : rows[0][1]);
  report(lost, [&](Report& r) { r.results = {stored_result(reader, 2000)}; });
  advance(2s);
  REQUIRE(result_in(orders_for(client), reader));

  core.remove_peer(lost, {}, now);
  run_passes();
  CHECK(assigned_to(other) == TaskIds{reader});
}

}  // namespace weft::detail::scheduler
