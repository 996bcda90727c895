// Which children go through the scheduler, and on which thread they run.

#include "tests/unit/worker/core/fixtures.hpp"

using namespace core_test;

namespace {

// One parked thread saturates the worker.
struct ParentFixture : CoreFixture {
  ParentFixture() : CoreFixture{{.name = "w", .max_waiting = 1}} {
    Orders orders;
    orders.checkpointing = true;
    receive(orders);
  }

  FutureState& submit(const TaskPolicy& policy) {
    return core.submit_child(*thread.top, {.function = &functions[0], .policy = shared(policy)});
  }
  /// Submits a durable child and waits for it.
  FutureState& await_lookup(bool has_stack) {
    FutureState& child = submit({.durable = true});
    REQUIRE(child.producer == nullptr);
    core.park(thread, wait.emplace(child, true), false, has_stack ? &child : nullptr);
    return child;
  }
  void send_back(bool is_needed = false) {
    Orders orders;
    orders.assigns = {report.submits.back()};
    if (is_needed) orders.needs = {report.submits.back().id};
    receive(orders);
  }

  const TaskId parent = assign();
  TaskThread& thread = thread_of(parent);
  std::optional<client::Wait> wait;
};

}  // namespace

TEST_CASE_METHOD(ParentFixture, "TaskLifecycle: a child with a short duration stays on its worker") {
  CHECK(submit({.needs = {.duration = 4ms}}).producer != nullptr);
  CHECK(report.submits.empty());
  CHECK(submit({.needs = {.duration = 5ms}}).producer == nullptr);
}

TEST_CASE_METHOD(ParentFixture, "SlotScheduler: a child that comes back from its lookup runs on its parent's thread") {
  const FutureState& child = await_lookup(true);
  send_back();
  REQUIRE(running() == std::set{child.id});
  CHECK(threads.size() == 1);

  SECTION("and the parent goes on after it") {
    finish(child.id);
    CHECK(wait->satisfied());
    CHECK(running() == std::set{parent});
  }
  SECTION("and is stopped with its parent") {
    core.cancel(*futures.find(parent));
    CHECK(thread.top->stopped());
    finish(child.id);
    CHECK(running() == std::set{parent});
  }
}

TEST_CASE_METHOD(ParentFixture, "SlotScheduler: a parent without the stack for its child leaves it to another thread") {
  const FutureState& child = await_lookup(false);
  send_back(true);
  CHECK(running() == std::set{child.id});
  CHECK(thread.state == TaskThread::State::parked);
}
