// What the scheduler keeps of a task that has taken an item from a queue, and so cannot be run again.

#include "common/protocol/primitive_request.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

namespace weft::detail::scheduler {

TEST_CASE("TaskTransitions: the backup of a result that came from a queue's item serves any number of times") {
  CoreFixture f;
  PeerId worker = f.add_worker("first");
  const TaskId consumer = f.submit();
  f.report(worker, [&](Report& r) {
    for (const PrimitiveOperation operation : {PrimitiveOperation::put, PrimitiveOperation::get}) {
      r.submits.push_back({.id = make_task_id(worker, r.submits.size() + 1),
                           .function = FunctionId::primitive,
                           .arguments = encode_request({.kind = PrimitiveKind::queue, .operation = operation}),
                           .parent = consumer});
      r.releases.push_back(r.submits.back().id);
    }
  });
  const Value value{Bytes{std::string(2 * small_value_limit, 'v')}};
  f.report(worker, [&](Report& r) { r.results = {stored_result(consumer, value.size())}; });
  const std::vector<Upload> uploads = f.orders_for(worker).uploads;
  REQUIRE(uploads.size() == 1);
  f.report(worker, [&](Report& r) { r.uploads = {{.id = consumer, .peer = uploads[0].to, .value = value}}; });

  // The second worker is lost before it has stored the value, and the third afterwards.
  for (const std::string name : {"second", "third", "fourth"}) {
    CAPTURE(name);
    f.core.remove_peer(worker, {}, f.now);
    worker = f.add_worker(name);
    f.run_passes();
    REQUIRE(f.assigned_to(worker) == TaskIds{consumer});
    if (name == "third") f.report(worker, [&](Report& r) { r.results = {stored_result(consumer, value.size())}; });
  }
  CHECK(f.core.take_warnings().empty());
}

// Its entry in TakenItems would otherwise stay for ever.
TEST_CASE("TaskGraph: a task that has taken items keeps its full record") {
  const bool has_taken_items = GENERATE(false, true);
  TaskGraph graph;
  Task& task = graph.create(make_task_id(PeerId{1}, 1), FunctionId{1});
  task.state = TaskState::done;
  task.is_root = true;
  task.review_queued = false;
  task.has_taken_items = has_taken_items;
  graph.compact(task);
  CHECK(graph.tasks().size() == (has_taken_items ? 1U : 0U));
}

}  // namespace weft::detail::scheduler
