#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace std::chrono_literals;

namespace weft::detail::scheduler {
namespace {

// One worker, which has no room until the test asks for its next task.
struct PathFixture : CoreFixture {
  PathFixture() {
    report(worker, [](Report& r) { r.load = WorkerLoad{}; });
  }
  TaskId submit_lasting(Duration duration, const TaskIds& inputs = {}) {
    return submit(inputs, needing({.duration = duration}));
  }
  TaskId run_next() {
    advance(250ms);
    ++started;
    report(worker, [&](Report& r) { r.load = {.idle_window_end = started, .window_end = started}; });
    const TaskIds assigned = assigned_to(worker);
    REQUIRE(assigned.size() == 1);
    report(worker, [&](Report& r) { r.results = {{.id = assigned[0]}}; });
    return assigned[0];
  }

  PeerId worker = add_worker("w");
  std::uint64_t started = 0;
};

}  // namespace

TEST_CASE_METHOD(PathFixture, "CriticalPath: the head of the longest path starts first, by declared durations") {
  const TaskId brief = submit_lasting(2min);
  const TaskId longest_alone = submit_lasting(5min);
  const TaskId head = submit_lasting(1min);
  const TaskId tail = submit_lasting(10min, {head});
  advance(250ms);
  CHECK(TaskIds{run_next(), run_next(), run_next(), run_next()} == TaskIds{head, tail, longest_alone, brief});
}

TEST_CASE_METHOD(PathFixture, "CriticalPath: measured times order tasks that declare none") {
  const FunctionId quick{3};
  const FunctionId slow{5};
  report(worker, [&](Report& r) { r.task_counts = {{quick, 0, 0, 1s}, {slow, 0, 0, 1min}}; });
  const TaskId first_quick = submit({}, nullptr, quick);
  const TaskId second_quick = submit({}, nullptr, quick);
  const TaskId late_slow = submit({}, nullptr, slow);
  advance(250ms);
  CHECK(TaskIds{run_next(), run_next(), run_next()} == TaskIds{late_slow, first_quick, second_quick});
}

TEST_CASE_METHOD(PathFixture, "CriticalPath: a priority, or a long enough wait, outranks a longer path") {
  const bool has_priority = GENERATE(true, false);
  const TaskId brief = submit({}, policy({.priority = has_priority ? 1 : 0, .needs = {.duration = 1s}}));
  submit_lasting(1s);
  advance(has_priority ? 250ms : 2min);
  submit_lasting(1min);
  advance(250ms);
  CHECK(run_next() == brief);
}

TEST_CASE_METHOD(PathFixture, "CriticalPath: a graph with too many edges is not ranked") {
  constexpr int max_edges = 131'072;
  const int edges = max_edges + GENERATE(0, 1);
  const TaskId oldest = submit_lasting(2min);
  const TaskId head = submit_lasting(1min);
  submit_lasting(10min, TaskIds(edges, head));
  advance(250ms);
  CHECK(run_next() == (edges == max_edges ? head : oldest));
}

}  // namespace weft::detail::scheduler
