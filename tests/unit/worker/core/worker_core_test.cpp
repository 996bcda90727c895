// The components that decide about tasks, memory and the GPU, driven through the events of a WorkerCore.

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

namespace {

Outcome threw() { return {.failure = make_failure(Failure::Kind::threw, "as planned")}; }

struct GpuFixture : CoreFixture {
  TaskId assign_gpu(FunctionId function, std::int32_t priority = 0, Duration timeout = {}) {
    return assign(
        {.function = function, .policy = shared({.priority = priority, .timeout = timeout, .needs = {.gpus = 1}})});
  }
  TaskIds returned_after(Duration time) {
    tick(time);
    return std::exchange(report.returns, {});
  }
};

constexpr std::size_t memory_limit = 1'000'000;
constexpr std::size_t tenth = memory_limit / 10;

struct MemoryFixture : CoreFixture {
  MemoryFixture() : CoreFixture{{.name = "w", .memory_limit = memory_limit}} {}

  /// Runs tasks whose results each take a tenth of the limit.
  TaskIds produce(int count) {
    TaskIds ids;
    for (int i = 0; i < count; ++i) finish(ids.emplace_back(assign()), {.value = value_of(tenth)});
    return ids;
  }
  void write_all() {
    while (!batch.empty()) {
      for (SpillItem& item : batch) pretend_written(item);
      core.on_written(std::exchange(batch, {}), {});
    }
    core.check_invariants();
  }
  void let_time_pass(Duration time, bool all_workers_full) {
    for (const Time end = clock + time; clock < end; clock += 1s) {
      Orders orders;
      orders.all_workers_full = all_workers_full;
      core.receive(orders);
      core.on_measured(core.memory_use().values);
      core.check_invariants();
    }
  }
};

}  // namespace

TEST_CASE_METHOD(CoreFixture, "TaskLifecycle: a short child runs inline and is reported only as a count") {
  const TaskId parent = assign();
  FutureState& child = submit_child(parent);
  REQUIRE(core.start_inline(thread_of(parent), child));
  finish(thread_of(parent), {.value = value_of(8)});
  CHECK(child.has_value());
  futures.release(child);
  finish(parent);
  core.complete_report();
  CHECK(report.submits.empty());
  REQUIRE(report.task_counts.size() == 1);
  CHECK(report.task_counts[0].finished == 1);
  CHECK(futures.size() == 0);
}

TEST_CASE_METHOD(CoreFixture,
                 "TaskLifecycle: a task that returns a future frees its thread and ends with that future") {
  const TaskId parent = assign();
  FutureState& child = submit_child(parent);
  finish(parent, {.futures = {&child}, .forwards = true});
  CHECK(report.results.empty());
  CHECK(threads.size() == 1);
  finish(threads.front(), {.value = value_of(8)});
  REQUIRE(report.results.size() == 1);
  CHECK(report.results[0].id == parent);
  CHECK(report.results[0].value.size() == 8);
}

TEST_CASE_METHOD(CoreFixture,
                 "TaskLifecycle: a failure is retried while retries are left, and then reaches dependents") {
  const TaskId retried = assign({.policy = shared({.retries = 1})});
  finish(retried, threw());
  CHECK(report.retries == TaskIds{retried});
  CHECK(report.results.empty());

  const TaskId last_try = assign({.policy = shared({.retries = 1}), .failures = 1});
  const TaskId dependent = assign({.inputs = {last_try}});
  finish(last_try, threw());
  REQUIRE(last_failure());
  CHECK(report.results.back().id == dependent);
}

TEST_CASE_METHOD(CoreFixture, "TaskLifecycle: the reader of a large result runs before more are made") {
  const bool is_large = GENERATE(true, false);
  const TaskId first = assign({.level = level::later_root});
  const TaskId reader = assign({.inputs = {first}, .level = level::later_root});
  const TaskId second = assign({.level = level::later_root});
  finish(first, {.value = value_of(is_large ? 1 << 20 : 8)});
  CHECK(running() == std::set{is_large ? reader : second});
}

TEST_CASE_METHOD(CoreFixture, "TaskLifecycle: a task fails if the system gives it no thread") {
  max_threads = 0;
  assign();
  REQUIRE(last_failure());
  CHECK_THAT(last_failure()->text, ContainsSubstring("ulimit -u"));
}

TEST_CASE_METHOD(CoreFixture, "TaskCanceller: a stop reaches children, and a task that ignores it ends the process") {
  const TaskId parent = assign();
  const FutureState& child = submit_child(parent);
  Orders orders;
  orders.stops = {{parent, make_failure(Failure::Kind::cancelled, "cancelled")}};
  receive(orders);
  CHECK(child.failed());
  CHECK(thread_of(parent).top->stopped());

  SECTION("it stops") {
    finish(parent);
    advance(TaskCanceller::stop_timeout);
    CHECK(core.exit_reason().empty());
  }
  SECTION("it runs on") {
    advance(TaskCanceller::stop_timeout);
    CHECK(report.unresponsive == TaskIds{parent});
    CHECK(core.exit_reason().empty());
    Orders handed_over;
    handed_over.handed_over = true;
    if (GENERATE(true, false))
      receive(handed_over);
    else
      advance(TaskCanceller::hand_over_timeout);
    CHECK_THAT(core.exit_reason(), ContainsSubstring("ignored its stop flag"));
  }
}

struct IrreplaceableCore : CoreFixture {
  IrreplaceableCore() : CoreFixture{{.name = "w", .is_replaceable = false}} {}
  Time running_time(Time now) override { return paused_at.value_or(now); }

  std::optional<Time> paused_at;
};

TEST_CASE_METHOD(IrreplaceableCore,
                 "TaskCanceller: a worker that cannot be replaced works around a task that runs on") {
  const TaskId stubborn = assign({.policy = shared({.retries = 1, .timeout = 1s})});
  const TaskId next = assign();
  advance(1s + TaskCanceller::stop_timeout + 1s);
  CHECK_THAT(warnings, ContainsSubstring("ignored its stop flag"));
  CHECK(running() == std::set{stubborn, next});
  finish(next);

  SECTION("it ends late, and is tried again") {
    finish(stubborn);
    CHECK(report.retries == TaskIds{stubborn});
  }
  SECTION("it never ends, and fails") {
    advance(TaskCanceller::hand_over_timeout);
    REQUIRE(report.cancels.size() == 1);
    CHECK_THAT(report.cancels[0].failure->text, ContainsSubstring("WEFT_IN_PROCESS"));
  }
  CHECK(report.unresponsive.empty());
  CHECK(core.exit_reason().empty());
}

TEST_CASE_METHOD(IrreplaceableCore, "Timeouts: a time limit follows the host's running time") {
  const TaskId id = assign({.policy = shared({.timeout = 1s})});
  paused_at = clock;
  advance(1min);
  CHECK_FALSE(thread_of(id).top->stopped());
  CHECK(core.tick(clock) > clock);
}

TEST_CASE_METHOD(CoreFixture, "WorkerCore: shutting down stops the running tasks and starts no other") {
  const TaskId parent = assign();
  const FutureState& child = submit_child(parent);
  assign();
  core.shut_down(make_failure(Failure::Kind::cancelled, "ended"));
  CHECK(child.failed());
  CHECK(thread_of(parent).top->stopped());
  finish(parent);
  CHECK(running().empty());
}

TEST_CASE_METHOD(CoreFixture, "TaskCanceller: a task that times out with a retry left is returned without failing") {
  const TaskId id = assign({.policy = shared({.retries = 1, .timeout = 1s})});
  advance(1s);
  CHECK(thread_of(id).top->stopped());
  finish(id);
  CHECK(report.retries == TaskIds{id});
  CHECK(report.results.empty());
}

TEST_CASE_METHOD(CoreFixture, "Rebalancer: a recall takes the tasks that would run last, but no pinned one") {
  assign();
  assign();
  const TaskId last_movable = assign();
  assign({.place = TaskSpec::Place::pinned});
  Orders orders;
  orders.recall = 1;
  receive(orders);
  CHECK(report.returns == TaskIds{last_movable});
  CHECK(report.recall_answered);
}

TEST_CASE_METHOD(CoreFixture, "Rebalancer: a draining worker returns its queued roots") {
  assign();
  const TaskId queued = assign();
  Orders orders;
  orders.drain = true;
  receive(orders);
  tick();
  CHECK(report.returns == TaskIds{queued});
}

TEST_CASE_METHOD(CoreFixture, "LoadReporter: the window follows the queue, and an unchanged load is not repeated") {
  const auto take_load = [&] {
    core.complete_report();
    return std::exchange(report.load, std::nullopt);
  };
  CHECK(take_load().value().idle_window_end == 1);
  CHECK_FALSE(take_load());
  assign();
  assign();
  const WorkerLoad busy = take_load().value();
  CHECK(busy.window_end == 2);
  CHECK(busy.running == 1);
  CHECK(busy.stealable == 1);
}

TEST_CASE_METHOD(GpuFixture, "GpuQueue: three pipelined tasks share a GPU, and a user's task has it alone") {
  const TaskId a = assign_gpu(pipelined), b = assign_gpu(pipelined), c = assign_gpu(pipelined);
  const TaskId d = assign_gpu(pipelined), user = assign_gpu(plain), e = assign_gpu(pipelined);
  CHECK(running() == std::set{a, b, c});
  finish(a);
  CHECK(running() == std::set{b, c, d});
  finish(c);
  finish(b);
  CHECK(running() == std::set{d});
  finish(d);
  CHECK(running() == std::set{user});
  finish(user);
  CHECK(running() == std::set{e});
}

TEST_CASE_METHOD(GpuFixture, "GpuQueue: a task with a timeout does not share the GPU") {
  const TaskId first = assign_gpu(pipelined, 0, 1min);
  assign_gpu(pipelined, 0, 1min);
  CHECK(running() == std::set{first});
}

TEST_CASE_METHOD(GpuFixture, "GpuQueue: the task with the highest priority has the GPU next") {
  const TaskId first = assign_gpu(plain);
  assign_gpu(plain);
  const TaskId urgent = assign_gpu(plain, 1);
  finish(first);
  CHECK(running() == std::set{urgent});
}

TEST_CASE_METHOD(GpuFixture, "GpuQueue: behind a long task the next one waits a second, and the others are returned") {
  assign_gpu(plain);
  CHECK(returned_after(1min).empty());
  const TaskId next = assign_gpu(plain), later = assign_gpu(plain);
  CHECK(returned_after(10ms) == TaskIds{later});
  CHECK(returned_after(900ms).empty());
  CHECK(returned_after(100ms) == TaskIds{next});

  const TaskId wanted_elsewhere = assign_gpu(plain);
  Orders recall;
  recall.recall_gpu_tasks = true;
  receive(recall);
  CHECK(returned_after(10ms) == TaskIds{wanted_elsewhere});
}

TEST_CASE_METHOD(MemoryFixture, "MemoryManager: the least recently used value is spilled first") {
  const TaskIds ids = produce(4);
  CHECK(batch.empty());
  (void)core.serve(ids[0]);
  (void)produce(3);
  write_all();
  CHECK_FALSE(is_spilled(core.serve(ids[0]).value));
  CHECK(is_spilled(core.serve(ids[1]).value));
  CHECK(core.memory_use().values <= 6 * tenth);
}

TEST_CASE_METHOD(MemoryFixture, "MemoryManager: an unreadable value is reported to the scheduler as missing") {
  const TaskId id = produce(7).front();
  write_all();
  core.on_unreadable(id, core.serve(id).value);
  core.check_invariants();
  CHECK(core.serve(id).kind == Result::Kind::absent);
  REQUIRE(report.misses.size() == 1);
  CHECK(report.misses[0].id == id);
}

TEST_CASE_METHOD(MemoryFixture, "MemoryManager: new futures in a value that was unreadable go through the scheduler") {
  const TaskId id = produce(7).front();
  write_all();
  core.on_unreadable(id, core.serve(id).value);
  Orders again;
  again.assigns = {{.id = id, .function = plain}};
  receive(again);
  finish(id, {.value = value_of(2000), .futures = {&submit_child(id)}});
  CHECK(core.serve(id).kind == Result::Kind::absent);
  CHECK(core.serve(id, WorkerCore::Route::through_scheduler).futures.size() == 1);
}

TEST_CASE_METHOD(MemoryFixture, "MemoryManager: inputs are not prefetched while memory is short and tasks are ready") {
  (void)produce(6);
  write_all();
  const TaskId first = assign();
  assign();
  core.on_measured(6 * tenth);
  const TaskId remote = make_task_id(PeerId{3}, 1);
  assign({.inputs = {remote}}, {{.id = remote,
                                 .kind = Result::Kind::stored,
                                 .size = tenth,
                                 .address = std::make_shared<const std::string>("elsewhere")}});
  CHECK(outbox.take_commands().fetches.empty());
  finish(first, {.value = value_of(1)});
  write_all();
  CHECK(outbox.take_commands().fetches.size() == 1);
}

TEST_CASE_METHOD(MemoryFixture, "MemoryAdmission: a task waits for a slow disk and fails for one that hangs") {
  (void)produce(8);
  assign();
  let_time_pass(1min, true);
  CHECK(running().empty());
  CHECK_FALSE(last_failure());
  CHECK_THAT(warnings, ContainsSubstring("/scratch") && ContainsSubstring("task make"));

  SECTION("slow") {
    write_all();
    CHECK(running().size() == 1);
  }
  SECTION("hung") {
    let_time_pass(1h, false);
    core.complete_report();
    CHECK(report.load.value().full);
    CHECK_FALSE(last_failure());  // Another worker may yet take the task.
    let_time_pass(1s, true);
    REQUIRE(last_failure());
    CHECK_THAT(last_failure()->text, ContainsSubstring("/scratch") && ContainsSubstring("--local-directory"));
  }
}
