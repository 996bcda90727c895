// How far a run has come, and which of its tasks have run longest.

#include <wire.pb.h>

#include <cmath>

#include "scheduler/status/longest_tasks.hpp"
#include "scheduler/status/run_progress.hpp"
#include "tests/support/catch.hpp"

using namespace std::chrono_literals;
using namespace weft::detail;
using namespace weft::detail::scheduler;

namespace {

/// The records of three functions on a cluster with four slots.
struct ProgressFixture {
  FunctionRecord& add(std::uint64_t id) { return functions[FunctionId{id}] = {FunctionId{id}}; }

  static void submit(FunctionRecord& function, std::uint64_t roots) {
    function.pending += roots;
    function.roots_pending += roots;
  }
  static void end(FunctionRecord& function, std::uint64_t roots) {
    function.pending -= roots;
    function.roots_pending -= roots;
    function.roots_ended += roots;
  }
  void finish(FunctionRecord& function, std::uint64_t roots, Duration each) {
    end(function, roots);
    function.finished += roots;
    function.mean_run_time = each;
    progress.observe(functions, running, now);
  }
  void pass(Duration time) {
    for (const Time until = now + time; now < until;) progress.observe(functions, running, now += 250ms);
  }
  /// Four roots at a time, each of which takes `each`.
  void run_waves(FunctionRecord& function, int waves, Duration each) {
    for (int wave = 0; wave < waves; ++wave) {
      pass(each);
      finish(function, 4, each);
    }
  }
  [[nodiscard]] bool has_left(double seconds) const {
    UNSCOPED_INFO("time left: " << progress.of_run().time_left.value_or(-1));
    return std::abs(progress.of_run().time_left.value_or(-1) - seconds) <= 0.1 * seconds;
  }
  [[nodiscard]] static bool is_unknown(const RunProgress::Estimate& estimate) {
    return !estimate.fraction && !estimate.time_left;
  }

  Time now{1h};
  std::uint64_t running = 4;
  RunProgress::Functions functions;
  FunctionRecord& outer = add(1);
  FunctionRecord& inner = add(2);
  FunctionRecord& other = add(3);
  RunProgress progress{now};
};

}  // namespace

TEST_CASE_METHOD(ProgressFixture, "RunProgress: a nested run goes by its roots, and its inner functions say nothing") {
  submit(outer, 16);
  inner.pending = 6;
  pass(10s);
  inner.finished = 300;
  finish(outer, 1, 10s);
  CHECK(is_unknown(progress.of_run()));
  CHECK(is_unknown(progress.of_function(outer)));

  finish(outer, 3, 10s);
  run_waves(outer, 1, 10s);
  CHECK(progress.of_run().fraction == 0.5);
  CHECK(progress.of_function(outer).fraction == 0.5);
  CHECK(has_left(20));
  inner.pending = 0;
  pass(8s);
  CHECK(has_left(12));
  CHECK(is_unknown(progress.of_function(inner)));

  finish(outer, 8, 10s);
  CHECK(progress.of_run().fraction == 1);
  CHECK(progress.of_function(inner).fraction == 1);
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: one root's recursion has no estimate, whatever came before it") {
  submit(other, 1000);
  run_waves(other, 250, 250ms);
  submit(outer, 1);
  outer.pending += 20;
  outer.finished = 50'000;
  pass(5s);
  CHECK(is_unknown(progress.of_run()));
  CHECK(is_unknown(progress.of_function(outer)));
  CHECK(progress.of_function(other).fraction == 1);
  CHECK(progress.rate(outer) > 0);
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: cancelled tasks are not done, and the next run starts afresh") {
  submit(outer, 200);
  inner.finished = 990;
  run_waves(outer, 3, 1s);
  end(outer, 188);
  outer.cancelled = outer.roots_cancelled = 188;
  inner.cancelled = 10;
  pass(1s);
  CHECK(progress.of_run().fraction == 0.06);
  CHECK(progress.of_function(outer).fraction == 0.06);
  CHECK(is_unknown(progress.of_function(inner)));

  progress.begin_run(functions, now);
  submit(other, 40);
  run_waves(other, 5, 1s);
  CHECK(progress.of_run().fraction == 0.5);
  CHECK(progress.roots().cancelled == 0);
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: tasks are weighed by their cost, once that is known") {
  submit(outer, 400);
  submit(other, 20);
  run_waves(outer, 100, 250ms);
  CHECK(is_unknown(progress.of_run()));
  run_waves(other, 1, 25s);
  CHECK(has_left(100));
  CHECK(std::abs(progress.of_run().fraction.value_or(0) - 1.0 / 3) < 0.01);
  CHECK(std::abs(progress.of_function(other).time_left.value_or(0) - 100) < 5);
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: neither the wait for workers nor reused results count for the pace") {
  submit(outer, 140);
  running = 0;
  pass(10min);
  running = 4;
  end(outer, 100);
  outer.roots_reused = 100;
  run_waves(outer, 2, 2s);
  CHECK(has_left(16));
  CHECK(progress.of_function(outer).fraction == 108.0 / 140);
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: there is no estimate while tasks keep coming") {
  submit(outer, 40);
  for (int i = 0; i < 20; ++i) {
    run_waves(outer, 1, 1s);
    submit(outer, 4);
  }
  pass(250ms);
  CHECK(is_unknown(progress.of_run()));
  run_waves(outer, 2, 1s);
  CHECK(has_left(8));
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: a run that has stalled has no estimate, but a slow one has") {
  const Duration each = GENERATE(1s, 60s);
  submit(outer, 400);
  run_waves(outer, 10, each);
  pass(2 * each);
  CHECK(has_left(88 * to_seconds(each)));
  pass(20 * each);
  CHECK(is_unknown(progress.of_run()));
  CHECK(progress.rate(outer) == 0);
  run_waves(outer, 4, each);
  CHECK(has_left(86 * to_seconds(each)));
}

TEST_CASE_METHOD(ProgressFixture, "RunProgress: a wait for a primitive is no work that is left") {
  add(number(FunctionId::primitive)).pending = 1;
  submit(outer, 4);
  finish(outer, 1, 1s);
  CHECK(progress.of_function(outer).fraction == 0.25);
  finish(outer, 3, 1s);
  CHECK(progress.of_run().fraction == 1);
}

TEST_CASE("LongestTasks: the oldest that compute come first, and those of idle or lost workers go") {
  const Time now{100h};
  LongestTasks longest;
  std::vector<WorkerState> states(1000);
  LongestTasks::Workers workers;
  for (std::uint32_t i = 0; i < states.size(); ++i) {
    states[i].id = PeerId{i + 1};
    states[i].assigned_count = 2;
    workers[std::to_string(i)] = &states[i];
    weft::wire::Heartbeat heartbeat;
    for (const bool is_waiting : {true, false}) {
      weft::wire::RunningTask& task = *heartbeat.add_longest_running();
      task.set_age_ns(i + (is_waiting ? 5000 : 0));
      task.set_waiting(is_waiting);
    }
    longest.record(std::to_string(i), states[i].id, heartbeat, now);
  }
  workers.erase("999");
  states[998].assigned_count = states[998].actor_count = GENERATE(0U, 2U);
  states[997].id = PeerId{2000};
  longest.record("996", states[996].id, {}, now);
  longest.prune(workers);

  const std::vector<LongestTasks::Entry> oldest = longest.oldest();
  REQUIRE(oldest.size() == LongestTasks::max_computing + LongestTasks::max_waiting);
  CHECK((oldest.front().worker == "995" && oldest.front().started == now - 995ns && !oldest.front().is_waiting));
  CHECK((oldest.back().worker == "993" && oldest.back().is_waiting));
}
