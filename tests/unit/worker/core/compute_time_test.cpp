// What a worker reports of the time that its tasks compute, and of those that are cancelled.

#include <random>

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

namespace {

const Function first{FunctionId{101}, "first"};
const Function second{FunctionId{102}, "second"};

/// A root task on a worker with one slot, whose clock ticks each millisecond and counts its readings.
struct TimingFixture : CoreFixture {
  Time now() override {
    ++clock_readings;
    return clock;
  }

  void compute(Duration time) {
    const Time end = clock + time;
    for (; next_tick <= end; next_tick += 1ms) static_cast<void>(core.tick(clock = next_tick));
    clock = end;
  }
  FutureState& submit(const Function& function) { return core.submit_child(*thread.top, {.function = &function}); }
  void run_inline(const Function& function, Duration time) {
    FutureState& child = submit(function);
    if (!core.start_inline(thread, child)) FAIL("the child did not start");
    compute(time);
    core.finish(thread, {});
    futures.release(child);
  }
  /// The sum of the function's rows, once a tick has passed.
  FunctionCounts reported(FunctionId function) {
    compute(1ms);
    core.complete_report();
    FunctionCounts sum{function};
    for (const FunctionCounts& row : report.task_counts) {
      if (row.function != function) continue;
      sum.finished += row.finished;
      sum.cancelled += row.cancelled;
      sum.compute_time += row.compute_time;
    }
    return sum;
  }

  std::size_t clock_readings = 0;
  Time next_tick = clock + 1ms;
  const TaskId root = assign();
  TaskThread& thread = thread_of(root);
};

}  // namespace

TEST_CASE_METHOD(TimingFixture, "ComputeTimer: a parent is charged neither its children nor its waits") {
  compute(300us);
  run_inline(first, 40us);
  run_inline(second, 2s);
  REQUIRE(core.secede(thread));
  compute(100us);
  run_inline(first, 5us);
  compute(1s);
  core.rejoin(thread);
  compute(7ms);

  FutureState& elsewhere = futures.acquire(next_id());
  futures.hold(elsewhere);
  client::Wait wait{elsewhere, true};
  core.park(thread, wait, true);
  compute(3s);
  core.on_wait_timeout(thread);
  compute(20us);
  core.finish(thread, {});

  CHECK(reported(plain).compute_time == 7320us);
  CHECK(reported(first.id).compute_time == 45us);
  CHECK(reported(second.id).compute_time == 2s);
}

TEST_CASE_METHOD(TimingFixture, "ComputeTimer: tiny children are sampled without reading the clock") {
  // In bursts that are much shorter than a tick, between stretches of the parent's own work.
  std::mt19937 random{1};
  Duration own{};
  constexpr int bursts = 1500;
  for (int burst = 0; burst < bursts; ++burst) {
    for (int i = 0; i < 30; ++i) {
      run_inline(first, 3us);
      run_inline(second, 9us);
    }
    const Duration stretch = 1us * (random() % 1500);
    compute(stretch);
    own += stretch;
  }
  core.check_invariants();
  core.finish(thread, {});
  compute(200ms);

  CHECK(clock_readings < 2 * ComputeTimer::burst);
  const auto share_of = [&](FunctionId id, Duration real) {
    return to_seconds(reported(id).compute_time) / to_seconds(real);
  };
  CHECK(std::abs(share_of(first.id, bursts * 90us) - 1) < 0.2);
  CHECK(std::abs(share_of(second.id, bursts * 270us) - 1) < 0.15);
  CHECK(std::abs(share_of(plain, own) - 1) < 0.1);
  CHECK(reported(plain).compute_time + reported(first.id).compute_time + reported(second.id).compute_time ==
        own + bursts * 360us);
}

TEST_CASE_METHOD(TimingFixture,
                 "ComputeTimer: roots that are shorter than a tick share their time with their children") {
  constexpr int roots = 4000;
  for (int i = 0; i < roots; ++i) {
    compute(101us);
    for (int child = 0; child < 10; ++child) run_inline(first, 20us);
    core.finish(thread, {});
    assign();
  }
  compute(200ms);
  CHECK(std::abs(to_seconds(reported(plain).compute_time) / to_seconds(roots * 101us) - 1) < 0.1);
  CHECK(std::abs(to_seconds(reported(first.id).compute_time) / to_seconds(roots * 200us) - 1) < 0.1);

  // Once the switches have become rare, the times are exact again.
  run_inline(second, 30us);
  CHECK(reported(second.id).compute_time == 30us);
}

TEST_CASE_METHOD(TimingFixture, "Reporter: children that are cancelled or dropped before they are reported count") {
  FutureState& cancelled = submit(first);
  core.cancel(cancelled);
  futures.release(cancelled);
  futures.release(submit(first));
  run_inline(first, 1us);

  FutureState& forwarding = submit(second);
  REQUIRE(core.start_inline(thread, forwarding));
  core.finish(thread, {.futures = {&submit(first)}, .forwards = true});
  futures.release(forwarding);

  CHECK(reported(first.id).cancelled == 3);
  CHECK(reported(first.id).finished == 1);
  CHECK(reported(second.id).cancelled == 1);
}

TEST_CASE_METHOD(TimingFixture, "ComputeTimer: a cancelled task is left out of the time of ended tasks") {
  compute(5ms);
  core.cancel(*futures.find(root));
  core.finish(thread, {});
  CHECK(reported(plain).compute_time == 0s);
}

TEST_CASE_METHOD(TimingFixture, "a survey has the time of running tasks, and lists those that compute first") {
  compute(1500ms);
  FutureState& child = submit(first);
  REQUIRE(core.start_inline(thread, child));
  CHECK(core.survey().longest.size() == 1);
  compute(2s);

  const RunningTasks running = core.survey();
  REQUIRE((running.longest.size() == 2 && running.times.size() == 1));
  CHECK((running.longest[0].function == &first && running.longest[0].age == 2s && !running.longest[0].is_waiting));
  CHECK((running.longest[1].age == 3500ms && running.longest[1].is_waiting));
  CHECK((running.times[0].function == first.id && running.times[0].compute_time == 2s));
  CHECK(reported(first.id).compute_time == 0s);
}

TEST_CASE("a survey of many waiting threads stays short, and misses no task that holds a slot") {
  CoreFixture worker{{.name = "w", .max_parked = 2000}};
  worker.max_threads = 2000;
  FutureState& elsewhere = worker.futures.acquire(worker.next_id());
  worker.futures.hold(elsewhere);
  std::deque<client::Wait> waits;
  for (int i = 0; i < 600; ++i)
    worker.core.park(worker.thread_of(worker.assign()), waits.emplace_back(elsewhere, true), false);
  worker.assign();
  worker.clock += 5s;

  const RunningTasks running = worker.core.survey();
  REQUIRE(running.longest.size() == 4);
  CHECK((!running.longest[0].is_waiting && running.longest[1].is_waiting));
}
