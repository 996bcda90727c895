// What starts while other tasks wait: for futures, for slots or for the GPU.

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

namespace {

struct WaitingFixture : CoreFixture {
  explicit WaitingFixture(std::uint32_t slots = 1) : CoreFixture{{.name = "w", .slots = slots, .max_waiting = 2}} {}

  TaskId assign_nested(TaskIds futures_in_arguments = {}) {
    return assign({.futures = std::move(futures_in_arguments), .level = level::nested});
  }
  void park(TaskId waiter, TaskId awaited) {
    FutureState& future = futures.acquire(awaited);
    futures.hold(future);
    core.park(thread_of(waiter), waits.emplace_back(future, true), false);
    core.check_invariants();
  }
  void deliver(TaskId id) {
    Orders orders;
    orders.results = {{.id = id}};
    receive(orders);
  }

  const TaskId remote = make_task_id(PeerId{3}, 1);
  std::deque<client::Wait> waits;
};

struct WideFixture : WaitingFixture {
  WideFixture() : WaitingFixture{4} {}

  TaskId assign_sized(std::uint32_t cpus, Duration duration) {
    return assign({.policy = shared({.needs = {.cpus = cpus, .duration = duration}})});
  }
};

}  // namespace

TEST_CASE_METHOD(WaitingFixture, "ThreadLimiter: once saturated, a task waits for its futures without a thread") {
  for (int i = 0; i < 2; ++i) park(assign_nested({remote}), remote);
  const TaskId held = assign_nested({remote});
  const TaskId able = assign_nested();
  CHECK(running() == std::set{able});
  finish(able);
  deliver(remote);
  for (int i = 0; i < 2; ++i) finish(*running().begin());
  CHECK(running() == std::set{held});
  CHECK(threads.size() == 3);
}

TEST_CASE_METHOD(WaitingFixture,
                 "ThreadLimiter: a task that may wait for anything starts when needed, or after a while") {
  for (int i = 0; i < 2; ++i) park(assign_nested(), remote);
  const TaskId first = assign_nested();
  const TaskId second = assign_nested();
  CHECK(running().empty());
  SECTION("needed") {
    Orders orders;
    orders.needs = {second};
    receive(orders);
    CHECK(running() == std::set{second});
  }
  SECTION("after a while") {
    advance(100ms);
    CHECK(running() == std::set{first});
  }
}

TEST_CASE_METHOD(WaitingFixture, "ThreadLimiter: a child for which the system has no thread waits for one") {
  max_threads = 1;
  const TaskId waiter = assign_nested();
  park(waiter, remote);
  const TaskId later = assign_nested();
  CHECK_FALSE(last_failure());
  deliver(remote);
  finish(waiter);
  CHECK(running() == std::set{later});
}

TEST_CASE("ThreadLimiter: a worker whose trees all wait takes roots again once it has idled") {
  WaitingFixture worker;
  while (worker.threads.size() < CoreSettings{}.max_parked) worker.park(worker.assign(), worker.remote);
  const auto takes_roots = [&] {
    worker.core.complete_report();
    return worker.report.load.value().takes_roots;
  };
  CHECK_FALSE(takes_roots());
  worker.advance(100ms);
  CHECK(takes_roots());
}

TEST_CASE_METHOD(WideFixture, "SlotScheduler: no child runs inline while a wide task is next") {
  const TaskId parent = assign();
  const TaskId wide = assign({.policy = shared({.priority = 1, .needs = {.cpus = 4}})});
  FutureState& child = submit_child(parent);
  CHECK_FALSE(core.start_inline(thread_of(parent), child));
  core.park(thread_of(parent), waits.emplace_back(child, true), false);
  CHECK(running() == std::set{wide});
}

TEST_CASE_METHOD(WideFixture, "find_backfill: slots are kept for a wide task, but short tasks use them meanwhile") {
  const TaskId first = assign_sized(1, 1min);
  const TaskId wide = assign_sized(4, 1s);
  assign_sized(1, 1h);
  const TaskId brief = assign_sized(1, 1s);
  CHECK(running() == std::set{first, brief});
  finish(brief);
  finish(first);
  CHECK(running() == std::set{wide});
}

TEST_CASE_METHOD(WideFixture, "find_backfill: a long task that has just resumed opens no gap before a wide one") {
  const TaskId parent = assign_sized(1, 1h);
  park(parent, remote);
  const TaskId last = assign_sized(1, 1s);
  advance(900ms);
  assign_sized(4, 1s);
  assign_sized(1, 1s);
  deliver(remote);
  CHECK(running() == std::set{parent, last});
}

TEST_CASE_METHOD(WideFixture, "GpuQueue: a borrower runs while the holder waits, which resumes only after it") {
  const TaskPolicyPtr gpu = shared({.needs = {.gpus = 1}});
  const TaskId holder = assign({.policy = gpu});
  assign({.policy = gpu});
  const TaskId borrower = assign({.policy = gpu, .place = TaskSpec::Place::borrowing});
  CHECK(running() == std::set{holder});
  park(holder, remote);
  CHECK(running() == std::set{borrower});
  core.on_gpu_drained(*thread_of(borrower).top);
  CHECK(core.gpu_suspects() == std::vector<const LocalTask*>{thread_of(borrower).top});
  deliver(remote);
  CHECK(running() == std::set{borrower});
  finish(borrower);
  CHECK(running() == std::set{holder});
}
