// The lower components of a worker's core, each driven directly and without a WorkerCore.

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

namespace {

/// The components up to SlotScheduler, for a worker with one slot. The futures of its tasks are never released.
struct ComponentFixture : FakeHost {
  LocalTask& add_root(TaskPolicyPtr policy = {}) {
    TaskSpec spec{.id = next_id(), .function = plain, .policy = std::move(policy)};
    return tasks.add_assigned(spec);
  }
  LocalTask& add_child(LocalTask& parent, std::size_t argument_bytes = 0) {
    client::Call call{.function = &functions[0], .arguments = value_of(argument_bytes), .hash = argument_bytes};
    const TaskPath path = TaskTable::next_child_path(parent, call);
    return tasks.add_child(parent, std::move(call), path, level::nested);
  }
  TaskThread& start(LocalTask& task) {
    REQUIRE(slots.start(task));
    return *task.thread;
  }
  FutureState& add_value(std::size_t size) {
    FutureState& future = futures.acquire(next_id());
    future.value = value_of(size);
    future.set_status(buffer.add_result(future));
    return future;
  }
  std::vector<SpillItem> evict_down_to(std::uint64_t bytes) {
    return buffer.evict(
        {.target_bytes = bytes, .max_bytes = 1'000'000, .in_use_after = buffer.clock(), .batch_bytes = 1'000'000});
  }
  void tick() {
    ++context.tick_count;
    slots.tick();
  }

  Context context{*this, futures, outbox, {.name = "w"}};
  TaskTable tasks{context};
  SpillBuffer buffer{true};
  Timeouts timeouts{context};
  Reporter reporter{context, tasks, buffer};
  GpuQueue gpu;
  SlotScheduler slots{context, tasks, buffer, reporter, timeouts, gpu};
};

}  // namespace

TEST_CASE_METHOD(ComponentFixture, "TaskTable: a child has the same path on each try, and equal siblings differ") {
  LocalTask& first_try = add_root();
  LocalTask& second_try = add_root();
  second_try.path = first_try.path;
  (void)add_child(second_try, 5);  // A different sibling must not shift the paths of the others.
  std::set<TaskPath> paths;
  for (int i = 0; i < 10; ++i) {
    const TaskPath path = add_child(first_try).path;
    CHECK(add_child(second_try).path == path);
    paths.insert(path);
  }
  CHECK(paths.size() == 10);
}

TEST_CASE_METHOD(ComponentFixture, "TaskTable: a task is unblocked by its last input, or by the first that fails") {
  LocalTask& task = add_root();
  FutureState& first = futures.acquire(next_id());
  FutureState& second = futures.acquire(next_id());
  task.watchers.reserve(2);
  tasks.watch(task, first);
  tasks.watch(task, second);
  SECTION("values") {
    futures.set_value(first, {}, {});
    CHECK_FALSE(tasks.has_unblocked());
    futures.set_value(second, {}, {});
  }
  SECTION("a failure") { futures.set_failure(first, make_failure(Failure::Kind::threw, "no")); }
  CHECK(tasks.unblocked().front() == &task);
}

TEST_CASE_METHOD(ComponentFixture, "CrashRecords: a suspect takes every slot, and three crashes fail a task") {
  CrashRecords records;
  LocalTask& task = add_root();
  const FailurePtr crash = make_failure(Failure::Kind::crashed, "crashed");
  records.add({.path = task.path, .suspicions = 1, .alone = true, .failure = crash});
  CHECK_FALSE(records.apply_to(task, 4));
  CHECK(task.cpus == 4);
  CHECK(task.is_crash_suspect());
  CHECK_FALSE(records.apply_to(add_root(), 4));

  records.add({.path = task.path, .crashes = 3, .failure = crash});
  REQUIRE(records.apply_to(task, 4));
  CHECK(records.apply_to(task, 4)->text == "task make crashed");
}

TEST_CASE_METHOD(ComponentFixture, "SetupQueue: setups run in order, and a failed one fails the tasks after it") {
  SetupQueue setups;
  const LocalTask& first = add_root(shared({.is_setup = true}));
  const LocalTask& second = add_root(shared({.is_setup = true}));
  const LocalTask& task = add_root(shared({.setup = second.future->id}));
  setups.add(first.future->id);
  setups.add(second.future->id);
  CHECK_FALSE(setups.check(first).must_wait);
  CHECK(setups.check(second).must_wait);
  setups.finish(first.future->id, nullptr);
  CHECK_FALSE(setups.check(second).must_wait);
  CHECK(setups.check(task).must_wait);
  setups.finish(second.future->id, make_failure(Failure::Kind::threw, "no table"));
  REQUIRE(setups.check(task).failure);
  CHECK_THAT(setups.check(task).failure->text, ContainsSubstring("no table"));
}

TEST_CASE_METHOD(ComponentFixture, "Timeouts: paused, seceded and suspended time does not count") {
  const auto expires_within = [&](Duration time) {
    for (const Time end = clock + time; timeouts.next_deadline() <= end;) {
      clock = timeouts.next_deadline();
      if (timeouts.first_expired(clock) != nullptr) return true;
    }
    return false;
  };
  LocalTask& task = add_root();
  task.time_left = 10s;
  timeouts.resume(task);
  CHECK_FALSE(expires_within(4s));
  timeouts.pause(task);
  clock += 1h;
  task.seceded = true;
  timeouts.resume(task);
  CHECK(timeouts.next_deadline() == never);
  task.seceded = false;
  timeouts.resume(task);
  CHECK(timeouts.first_expired(clock += 1h) == nullptr);  // The process had no turn in this hour.
  CHECK_FALSE(expires_within(5s));
  CHECK(expires_within(1s));
}

TEST_CASE_METHOD(ComponentFixture, "SpillBuffer: the least recently used value goes, and is written only once") {
  FutureState& touched = add_value(1000);
  FutureState& oldest = add_value(1000);
  buffer.touch(touched.value);
  std::vector<SpillItem> items = evict_down_to(1000);
  REQUIRE(items.size() == 1);
  CHECK(buffer.future_of(items[0]) == &oldest);

  SECTION("the write succeeds") {
    pretend_written(items[0]);
    buffer.on_written(std::move(items[0]));
    REQUIRE(oldest.status() == FutureState::Status::spilled);
    buffer.remove(touched.value);
    const Value spilled = std::exchange(oldest.value, value_of(1000));
    buffer.add_read_back(oldest, spilled);
    CHECK(evict_down_to(0).empty());
    CHECK(buffer.bytes() == 0);
  }
  SECTION("the write fails") {
    buffer.on_written(std::move(items[0]));
    CHECK(oldest.status() == FutureState::Status::resident);
    CHECK(buffer.staying_bytes() == 2000);
  }
  buffer.check_invariants();
}

TEST_CASE_METHOD(ComponentFixture, "Reporter: a child is reported after two ticks, or with a younger one") {
  LocalTask& parent = add_root();
  const LocalTask& first = add_child(parent);
  ++context.tick_count;
  const LocalTask& second = add_child(parent);
  const LocalTask& third = add_child(parent);
  const LocalTask& fourth = add_child(parent);
  reporter.report_old_tasks();
  CHECK(report.submits.empty());
  ++context.tick_count;
  reporter.report_old_tasks();
  CHECK(first.future->has_id());
  CHECK_FALSE(second.future->has_id());

  reporter.ensure_reported(*third.future);
  CHECK(second.future->has_id());
  CHECK_FALSE(fourth.future->has_id());
  CHECK(report.submits.back().parent == parent.future->id);
}

TEST_CASE_METHOD(ComponentFixture, "Reporter: only a wait that lasts is reported, and then its end is too") {
  LocalTask& task = add_root();
  FutureState& awaited = futures.acquire(next_id());
  client::Wait wait{awaited, true};
  context.tick_time = clock;
  (void)futures.acquire(task.future->id);  // There is no WorkerCore to be told when the last reference goes.
  slots.park(start(task), wait, false);
  reporter.report_waits(clock + 1ms, false);
  CHECK(report.waits.empty());
  reporter.report_waits(clock + 10ms, false);
  futures.set_value(awaited, {}, {});
  REQUIRE(report.waits.size() == 2);
  CHECK(report.waits[0].on == TaskIds{awaited.id});
  CHECK(report.waits[1].on.empty());
}

TEST_CASE_METHOD(ComponentFixture,
                 "SlotScheduler: a seceded task keeps its slot for two ticks, unless its function blocks") {
  for (int i = 0; i < 2; ++i) {
    TaskThread& thread = start(add_root());
    CHECK_FALSE(slots.secede(thread));
    tick();
    CHECK(slots.free_slots() == 0);
    tick();
    CHECK(slots.free_slots() == 1);
  }
  CHECK(slots.secede(start(add_root())));
  CHECK(slots.free_slots() == 1);
  slots.check_invariants();
}

TEST_CASE_METHOD(ComponentFixture, "SlotScheduler: a task that resumes waits for a slot, and holds new tasks back") {
  FutureState& awaited = futures.acquire(next_id());
  client::Wait wait{awaited, true};
  TaskThread& waiter = start(add_root());
  slots.park(waiter, wait, false);
  TaskThread& other = start(add_root());
  futures.set_value(awaited, {}, {});
  CHECK_FALSE(slots.resume_threads());
  slots.finish(other);
  CHECK(slots.resume_threads());
  CHECK(waiter.state == TaskThread::State::running);
  CHECK(slots.free_slots() == 0);
}

TEST_CASE_METHOD(ComponentFixture, "SlotScheduler: children go before roots, and a draining worker starts no root") {
  LocalTask& root = add_root();
  LocalTask& child = add_child(add_root());
  slots.enqueue(root);
  slots.enqueue(child);
  CHECK(slots.next_ready() == &child);
  slots.dequeue(child);
  CHECK(slots.next_ready() == &root);
  slots.drain();
  CHECK(slots.next_ready() == nullptr);
}
