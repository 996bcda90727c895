// Where a durable child runs once its lookup has missed.

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

namespace weft::detail::scheduler {
namespace {

constexpr FunctionId child_function{5};

// Two saturated workers that each run a parent, and a third that idles.
struct ChildrenFixture : CoreFixture {
  ChildrenFixture() : CoreFixture{{.checkpointing = true}} {
    for (const char* name : {"a", "b"}) {
      const PeerId worker = busy.emplace_back(add_worker(name));
      report(worker, [](Report& r) { r.load = {.idle_window_end = 1, .window_end = 1}; });
      parents.push_back(submit());
      REQUIRE(assigned_to(worker) == TaskIds{parents.back()});
      report(worker, [](Report& r) {
        r.load = {.saturated = true};
        r.task_counts = {{.function = child_function, .finished = 1}};
      });
    }
    idle = add_worker("idle");
    report(idle, [](Report& r) { r.load = {.idle_window_end = 10, .window_end = 10}; });
  }
  TaskId submit_child(std::size_t index, char argument) {
    const TaskId id = make_task_id(busy[index], ++children);
    report(busy[index], [&](Report& r) {
      r.submits = {{.id = id,
                    .function = child_function,
                    .arguments = {Bytes{&argument, 1}},
                    .policy = policy({.durable = true}),
                    .parent = parents[index],
                    .path = TaskPath{children},
                    .level = level::nested}};
    });
    for (const Key key : core.take_checkpoint_requests().lookups) core.looked_up(key, std::nullopt);
    run_passes();
    return id;
  }

  std::vector<PeerId> busy;
  TaskIds parents;
  PeerId idle{};
  std::uint64_t children = 0;
};

}  // namespace

TEST_CASE_METHOD(ChildrenFixture,
                 "Dispatcher: a durable child goes back to its parent, and an equal one waits for it") {
  const TaskId first = submit_child(0, 'x');
  const TaskId equal = submit_child(1, 'x');
  const std::vector<TaskSpec> sent = orders_for(busy[0]).assigns;
  REQUIRE(sent.size() == 1);
  CHECK((sent[0].id == first && sent[0].parent == parents[0]));
  report(busy[0], [&](Report& r) { r.results = {{.id = first}}; });
  const Orders orders = orders_for(busy[1]);
  CHECK(orders.assigns.empty());
  CHECK(result_in(orders, equal));
  CHECK(assigned_to(idle).empty());
}

TEST_CASE_METHOD(ChildrenFixture, "Dispatcher: a durable child that its parent's worker returns goes to another") {
  const TaskId child = submit_child(0, 'x');
  report(busy[0], [&](Report& r) { r.returns = {child}; });
  CHECK(assigned_to(idle) == TaskIds{child});
}

TEST_CASE_METHOD(ChildrenFixture, "Dispatcher: durable children with large results keep to the workers' windows") {
  const TaskId first = submit_child(0, 'x');
  report(busy[0], [&](Report& r) { r.results = {stored_result(first, 1 << 20)}; });
  const TaskId second = submit_child(0, 'y');
  CHECK(assigned_to(idle) == TaskIds{second});
}

TEST_CASE_METHOD(ChildrenFixture, "Dispatcher: no durable child goes back while the checkpoint is behind") {
  core.set_store_behind(true);
  const TaskId child = submit_child(0, 'x');
  CHECK(assigned_to(busy[0]).empty());
  core.set_store_behind(false);
  run_passes();
  CHECK(assigned_to(busy[0]) == TaskIds{child});
}

}  // namespace weft::detail::scheduler
