// The scheduler's answers to requests for locks, semaphores, events, queues and variables.

#include <map>

#include "common/base/text.hpp"
#include "common/protocol/primitive_request.hpp"
#include "scheduler/core/shared_state/primitive_kinds.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

using Kind = PrimitiveKind;
using Operation = PrimitiveOperation;

PrimitiveRequest request(Kind kind, Operation operation, const std::string& value = {}) {
  return {.kind = kind, .operation = operation, .may_wait = true, .name = "x", .value = {Bytes{value}}};
}

PrimitiveRequest acquire(const std::string& name = "x", std::uint64_t count = 0) {
  return {.kind = count == 0 ? Kind::lock : Kind::semaphore,
          .operation = Operation::acquire,
          .may_wait = true,
          .limit = count,
          .name = name};
}

PrimitiveRequest put(const std::string& item, std::uint64_t capacity = 0) {
  PrimitiveRequest made = request(Kind::queue, Operation::put, item);
  made.limit = capacity;
  return made;
}

PrimitiveRequest get() { return request(Kind::queue, Operation::get); }

PrimitiveRequest at_once(PrimitiveRequest made) {
  made.may_wait = false;
  return made;
}

struct PrimitiveFixture : CoreFixture {
  TaskId next_id(PeerId peer) { return make_task_id(peer, ++submitted); }

  /// The request comes from the worker of `owner` if there is one, and else from `peer` or the client.
  TaskId ask(const PrimitiveRequest& made, TaskId owner = {}, PeerId peer = {}, const TaskIds& futures = {}) {
    if (peer == PeerId{}) peer = owner != TaskId::none ? worker : client;
    const TaskId id = next_id(peer);
    report(peer, [&](Report& r) {
      r.submits = {{.id = id,
                    .function = FunctionId::primitive,
                    .arguments = encode_request(made),
                    .futures = futures,
                    .parent = owner}};
    });
    return id;
  }

  void release(TaskId id) {
    report(origin_of(id), [&](Report& r) { r.releases = {id}; });
  }
  void undo(TaskId id) {
    release(ask({.operation = Operation::undo, .target = id}, {}, origin_of(id)));
    release(id);
  }
  void cancel(TaskId id) {
    report(origin_of(id), [&](Report& r) { r.cancels = {{id, make_failure(Failure::Kind::cancelled, {})}}; });
  }

  /// The value that the submitter has been sent, or "waits", "refused", or the text of another failure.
  std::string answer(TaskId id) {
    for (Result& result : orders_for(origin_of(id)).results) results[result.id] = std::move(result);
    const auto found = results.find(id);
    if (found == results.end()) return "waits";
    const FailurePtr& failure = found->second.failure;
    if (!failure) return std::string{found->second.value.head.view()};
    return failure->kind == Failure::Kind::cancelled ? "refused" : failure->text;
  }
  bool is_granted(TaskId id) { return answer(id) != "waits" && !results.at(id).failure; }

  /// Submits a task, which the worker starts.
  TaskId start_task(const TaskPolicyPtr& options = nullptr) {
    report(worker, [&](Report& r) { r.load = WorkerLoad{.idle_window_end = 1000, .window_end = 1000}; });
    const TaskId task = submit({}, options);
    report(worker, [&](Report& r) { r.started = {task}; });
    return task;
  }
  TaskId start_child(TaskId parent) {
    const TaskId id = next_id(worker);
    report(worker, [&](Report& r) {
      r.submits = {{.id = id,
                    .function = FunctionId{1},
                    .parent = parent,
                    .path = TaskPath{submitted},
                    .level = level::nested,
                    .place = TaskSpec::Place::here}};
    });
    return id;
  }
  /// Has the task ask and park.
  TaskId wait_in(TaskId task, const PrimitiveRequest& made, bool has_deadline = false) {
    const TaskId id = ask(made, task);
    report(worker, [&](Report& r) { r.waits = {{task, {id}, has_deadline}}; });
    return id;
  }
  void take_item(TaskId task) {
    release(ask(put("item")));
    release(ask(get(), task));
  }
  void lose(PeerId peer) {
    core.remove_peer(peer, {WorkerExit::Cause::killed, "was killed"}, now);
    run_passes();
  }
  std::string warnings() { return joined(core.take_warnings(), "\n"); }

  PeerId worker = add_worker("w", {.cpus = 8});
  std::map<TaskId, Result> results;
};

}  // namespace

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: holds go out in order, past those who have given up") {
  const std::uint64_t count = GENERATE(0, 2);
  TaskIds holds;
  while (holds.size() < std::max<std::uint64_t>(count, 1)) holds.push_back(ask(acquire("x", count)));
  const TaskIds line{ask(acquire("x", count)), ask(acquire("x", count), {}, worker), ask(acquire("x", count)),
                     ask(acquire("x", count), {}, worker), ask(acquire("x", count))};
  CHECK(answer(ask(at_once(acquire("x", count)))) == "refused");
  CHECK(core.counts().waiting == 0);
  cancel(line[0]);
  undo(line[2]);
  undo(holds.front());
  CHECK(answer(line[0]) == "refused");
  CHECK(is_granted(line[1]));
  CHECK(answer(line[3]) == "waits");
  CHECK(answer(ask(at_once(acquire("x", count)))) == "refused");
  lose(worker);
  CHECK(is_granted(line[4]));
  CHECK(answer(ask(at_once(acquire("x", count)))) == "refused");
  CHECK(core.counts().finished + core.counts().failed + core.counts().cancelled == 0);
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: only the peer that has a hold can end it") {
  const TaskId hold = ask(acquire());
  ask({.operation = Operation::undo, .target = hold}, {}, worker);
  CHECK(answer(ask(acquire())) == "waits");
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: an answer outlives a late timeout, and goes back after a stop") {
  const TaskId task = start_task();
  const TaskId first = ask(get(), task);
  const TaskId hold = ask(acquire(), task);
  ask(put("a"));
  ask(put("b"));
  cancel(first);
  cancel(hold);
  CHECK(answer(first) == "a");
  CHECK(answer(ask(at_once(acquire()))) == "refused");
  undo(first);
  undo(hold);
  CHECK(answer(ask(get())) == "a");
  CHECK(answer(ask(get())) == "b");
  CHECK(is_granted(ask(acquire())));
  lose(worker);
  CHECK(warnings().empty());
  CHECK(answer(task) == "waits");
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: a full queue lets its producers in one by one") {
  CHECK(is_granted(ask(put("a", 1))));
  const TaskIds producers{ask(put("b")), ask(put("c")), ask(put("d"))};
  cancel(producers[1]);
  CHECK(answer(ask(get())) == "a");
  CHECK(is_granted(producers[0]));
  CHECK(answer(producers[2]) == "waits");
  CHECK(answer(ask(get())) == "b");
  CHECK(answer(ask(get())) == "d");
  CHECK(answer(ask(at_once(get()))) == "refused");
  CHECK_THAT(answer(ask(put("e", 2))), ContainsSubstring("has a capacity of 1, not 2"));
  CHECK(core.failures().entries().empty());
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: an event that is cleared at once still wakes all that wait") {
  const TaskIds waiters{ask(request(Kind::event, Operation::get)), ask(request(Kind::event, Operation::get))};
  report(worker, [&](Report& r) {
    for (const Operation operation : {Operation::put, Operation::clear}) {
      r.submits.push_back({.id = next_id(worker),
                           .function = FunctionId::primitive,
                           .arguments = encode_request(request(Kind::event, operation))});
    }
  });
  for (const TaskId waiter : waiters) CHECK(is_granted(waiter));
  CHECK(answer(ask(request(Kind::event, Operation::get))) == "waits");
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: a queue's bytes are bounded, and so are those of all together") {
  // The requests share one block, which is never touched.
  const Bytes block = Bytes::uninitialized(max_primitive_value_size);
  const auto store = [&](Kind kind, const std::string& name) {
    return ask({.kind = kind, .operation = Operation::put, .name = name, .value = {.blocks = {block}}});
  };
  for (std::size_t i = 0; i < max_queue_bytes / block.size(); ++i) CHECK(is_granted(store(Kind::queue, "x")));
  CHECK(answer(store(Kind::queue, "x")) == "refused");
  for (int i = 0; i < 11; ++i) CHECK(is_granted(store(Kind::variable, std::to_string(i))));
  CHECK_THAT(answer(store(Kind::variable, "more")),
             ContainsSubstring("variable 'more' cannot take 64") && ContainsSubstring("the limit is 1"));
  CHECK(is_granted(store(Kind::variable, "0")));
  release(ask(get()));
  CHECK(is_granted(store(Kind::variable, "more")));
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: an item keeps its futures until it is taken and dropped") {
  const TaskId task = start_task();
  release(ask(put("a"), {}, client, {task}));
  report(worker, [&](Report& r) { r.results = {{.id = task}}; });
  release(task);
  CHECK(core.counts().held == 1);
  undo(ask(get()));
  CHECK(core.counts().held == 1);
  const TaskId taker = ask(get());
  CHECK(answer(taker) == "a");
  CHECK(results.at(taker).futures == TaskIds{task});
  release(taker);
  CHECK(core.counts().held == 0);
}

TEST_CASE_METHOD(PrimitiveFixture, "PrimitiveHandler: an item that is lost with a client or a failed try is reported") {
  const PeerId other = core.add_client();
  ask(put("a"));
  const TaskId taker = ask(get(), {}, other);
  const bool has_arrived = GENERATE(false, true);
  if (has_arrived) release(taker);
  lose(other);
  CHECK(warnings() ==
        (has_arrived ? "" : "a client has gone while it was being given an item of queue 'x', which is not put back."));

  const TaskId task = start_task(policy({.retries = 1}));
  const TaskId child = start_child(task);
  take_item(task);
  take_item(child);
  report(worker, [&](Report& r) { r.results = {{.id = child}}, r.retries = {task}; });
  CHECK_THAT(warnings(), ContainsSubstring("had taken 2 items from queue 'x' when its try failed"));
}

TEST_CASE_METHOD(PrimitiveFixture,
                 "TakenItems: a parent is run again only if that finds its consuming child's result") {
  const TaskId parent = start_task();
  const TaskId child = start_child(parent);
  take_item(child);
  bool is_lost = true;
  SECTION("the child is still running") {}
  SECTION("its result is on the worker") {
    report(worker, [&](Report& r) { r.results = {stored_result(child, 9000)}; });
  }
  SECTION("its result has been dropped") {
    report(worker, [&](Report& r) { r.results = {stored_result(child, 9000)}, r.releases = {child}; });
  }
  SECTION("the scheduler has its result") {
    report(worker, [&](Report& r) { r.results = {{.id = child}}, r.releases = {child}; });
    is_lost = false;
  }
  lose(worker);
  CHECK_THAT(answer(parent), ContainsSubstring(is_lost ? "had taken 1 item from queue 'x' when worker w" : "waits"));
  CHECK(warnings().empty() == !is_lost);
}

TEST_CASE_METHOD(PrimitiveFixture,
                 "TakenItems: a result that a task or its child made from an item is not recomputed") {
  const TaskId task = start_task();
  const TaskId child = start_child(task);
  take_item(GENERATE(false, true) ? child : task);
  report(worker, [&](Report& r) { r.results = {{.id = child}, stored_result(task, 9000)}; });
  lose(worker);
  CHECK_THAT(answer(task), ContainsSubstring("another try would not find the items that it took"));
}

TEST_CASE_METHOD(PrimitiveFixture, "DeadlockDetector: a cycle of locks fails one request, unless a wait has a limit") {
  const bool has_deadline = GENERATE(false, true);
  const TaskIds tasks{start_task(), start_task()};
  ask(acquire("a"), tasks[0]);
  ask(acquire("b"), tasks[1]);
  const TaskIds requests{wait_in(tasks[0], acquire("b")), wait_in(tasks[1], acquire("a"), has_deadline)};
  advance(5s);
  const auto waits = [&](TaskId id) { return answer(id) == "waits"; };
  CHECK(std::ranges::count_if(requests, waits) == (has_deadline ? 2 : 1));
  CHECK(std::ranges::all_of(tasks, waits));
  if (!has_deadline) CHECK_THAT(answer(requests[0]) + answer(requests[1]), ContainsSubstring("in a cycle"));
}

TEST_CASE_METHOD(PrimitiveFixture, "DeadlockDetector: a semaphore is in no cycle while one holder can go on") {
  const TaskId task = start_task();
  ask(acquire("x", 2), task);
  ask(acquire("x", 2), GENERATE(false, true) ? start_task() : TaskId::none);
  const TaskId second = wait_in(task, acquire("x", 2));
  advance(5s);
  CHECK(answer(second) == "waits");
}

TEST_CASE_METHOD(PrimitiveFixture, "SharedStateWaits: clients are warned once, after 30 s in which nothing happens") {
  advance(1s);
  wait_in(start_task(), get());
  REQUIRE(core.explain().size() == 1);
  CHECK_THAT(core.explain().front().reason, ContainsSubstring("queue 'x', which is empty; the first is task"));
  report(worker, [&](Report& r) { r.load = WorkerLoad{.running = 1}; });
  advance(40s);
  report(worker, [&](Report& r) { r.load = WorkerLoad{}; });
  advance(20s);
  ask(request(Kind::event, Operation::put));
  advance(29s);
  CHECK(warnings().empty());
  advance(2s);
  CHECK_THAT(warnings(), ContainsSubstring("no task has computed for 30 s: 1 waiting for queue 'x'") &&
                             ContainsSubstring("Nothing will change"));
  advance(2min);
  CHECK(warnings().empty());
}

TEST_CASE_METHOD(PrimitiveFixture, "SharedStateWaits: tasks that have yet to get a worker may still end a wait") {
  const bool has_worker = GENERATE(false, true);
  if (!has_worker) lose(worker);
  submit({}, needing({.gpus = 1}));
  advance(1s);
  ask(get());
  advance(40s);
  const std::string text = warnings();
  CHECK((text.find("no task has computed") != std::string::npos) == has_worker);
  CHECK_THAT(text, !ContainsSubstring("Nothing will change"));
}

TEST_CASE_METHOD(PrimitiveFixture, "SharedStateWaits: the warning names a worker whose waiting tasks keep others out") {
  advance(1s);
  wait_in(start_task(), get());
  const bool is_full = GENERATE(false, true);
  report(worker, [&](Report& r) { r.load = WorkerLoad{.unstarted = 3, .takes_roots = !is_full}; });
  advance(31s);
  CHECK_THAT(warnings(), ContainsSubstring(is_full ? "worker w has so many that 3 other tasks may not start"
                                                   : "tells why 3 other tasks cannot start"));
}
