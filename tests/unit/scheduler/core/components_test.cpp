// The components below the transitions, each driven through its own interface.

#include "scheduler/core/components.hpp"
#include "scheduler/status/failure_logger.hpp"

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace std::chrono_literals;

namespace weft::detail::scheduler {
namespace {

constexpr std::uint64_t megabyte = 1 << 20;

/// The wired components with one client. Nothing runs unless the test calls it.
struct ComponentFixture : Components {
  explicit ComponentFixture(const CoreSettings& options = {}) : Components{options} {
    now = Time{1h};
    budget.begin_pass();
  }

  WorkerState& add_worker(const std::string& name, const ResourceSet& capacity = {}) {
    WorkerState& worker = peers.add_worker({name, name, nullptr, capacity}, now);
    outbox.open(*worker.peer);
    workers.add(worker);
    return worker;
  }

  /// Makes a waiting task that has not been evaluated.
  Task& add_task(const std::vector<Task*>& inputs = {}, const TaskPolicyPtr& options = nullptr) {
    Task& task = graph.create(make_task_id(client.id, ++task_count), FunctionId{1});
    task.policy = options;
    task.dependencies.assign(inputs.begin(), inputs.end());
    task.input_count = static_cast<std::uint32_t>(inputs.size());
    states.add(task);
    states.set(task, TaskState::waiting);
    states.set_pin_mode(task, Task::PinMode::values);
    calls.on_submitted(task);
    return task;
  }

  void store(Task& task, WorkerState& worker, std::uint64_t size) {
    task.ensure_extra().size = size;
    ReplicaManager::add(task, worker);
    states.set(task, TaskState::stored);
    states.set_pin_mode(task, Task::PinMode::lineage);
  }

  Task& add_stored(WorkerState& worker, std::uint64_t size) {
    Task& task = add_task();
    store(task, worker, size);
    return task;
  }

  static Orders& orders(const WorkerState& worker) { return worker.peer->outgoing.orders; }

  Peer& client = peers.add_client();
  std::uint64_t task_count = 0;
};

struct CheckpointFixture : ComponentFixture {
  CheckpointFixture() : ComponentFixture{{.checkpointing = true}} {}

  /// Every task that this makes has the same key.
  Task& add_durable() {
    Task& task = add_task({}, policy({.durable = true}));
    calls.join(task);
    return task;
  }
};

}  // namespace

TEST_CASE("Task: the record of a waiting task stays small") { CHECK(sizeof(Task) <= 184 + sizeof(Value)); }

TEST_CASE("PassBudget: running out of placements requests another pass, and rows grant steps") {
  PassBudget budget{1};
  budget.begin_pass();
  CHECK((budget.take_placement() && !budget.pass_requested()));
  CHECK((!budget.take_placement() && budget.pass_requested()));
  CHECK((budget.take_step() && !budget.take_step()));
  budget.grant_for_rows(1);
  CHECK(budget.take_step());
}

TEST_CASE("PeerTable: ids are never reused, and a departed peer may have submitted any task") {
  PeerTable peers;
  const PeerId first = peers.add_client().id;
  CHECK(peers.find_worker(first) == nullptr);
  CHECK_FALSE(peers.may_have_submitted(make_task_id(first, 1)));
  peers.remove(first);
  CHECK(peers.may_have_submitted(make_task_id(first, 1)));
  CHECK_FALSE(peers.may_have_submitted(make_task_id(PeerId{2}, 1)));
  CHECK(peers.add_worker({"w"}, {}).id == PeerId{2});
}

TEST_CASE_METHOD(ComponentFixture, "Outbox: a peer is listed once until it has taken everything") {
  outbox.warn("first");
  outbox.warn("second");
  CHECK(outbox.take_recipients() == std::vector{client.id});
  Orders* batch = outbox.finish_batch(client);
  REQUIRE(batch != nullptr);
  CHECK(batch->warnings == outbox.take_warnings());
  batch->clear();
  CHECK(outbox.finish_batch(client) == nullptr);
  outbox.notify_holders(add_task(), nullptr);
  CHECK(outbox.take_recipients() == std::vector{client.id});
}

TEST_CASE_METHOD(ComponentFixture, "WorkerSet: a draining worker takes nested tasks only when no other is usable") {
  WorkerState& draining = add_worker("draining");
  WorkerState& usable = add_worker("usable");
  draining.draining = true;
  workers.update(draining);
  CHECK(workers.next<WorkerList::idle>() == &usable);
  CHECK(workers.count(WorkerList::idle_for_nested) == 0);
  workers.remove(usable);
  CHECK(workers.next<WorkerList::idle_for_nested>() == &draining);
  CHECK(workers.total_slots() == 1);
}

TEST_CASE_METHOD(ComponentFixture, "ExpectedWorkers: starting and present workers count together for a gang") {
  expected.set_starting("starting", ResourceSet{});
  CHECK_FALSE(expected.could_satisfy({.gang = 2}));
  add_worker("present");
  CHECK(expected.could_satisfy({.gang = 2}));
  CHECK_FALSE(expected.is_on_its_way({.gpus = 1}));
  expected.set_starting("starting", std::nullopt);
  CHECK_FALSE(expected.could_satisfy({}));
}

TEST_CASE("CrashLog: only a sole suspect is charged a crash, and a worker gets each record once") {
  CrashLog crashes;
  const WorkerExit::Suspect a{TaskPath{1}, TaskPath{1}}, b{TaskPath{2}, TaskPath{2}};
  WorkerState worker;
  Orders orders;
  crashes.record_exit({.cause = WorkerExit::Cause::crashed, .suspects = {a, b}}, worker);
  crashes.send_new_records(worker, orders);
  REQUIRE(orders.crash_records.size() == 2);
  CHECK((orders.crash_records[0].crashes == 0 && orders.crash_records[0].alone));
  crashes.record_exit({.cause = WorkerExit::Cause::crashed, .suspects = {b}}, worker);
  crashes.send_new_records(worker, orders);
  REQUIRE(orders.crash_records.size() == 3);
  CHECK(orders.crash_records[2].crashes == 1);
}

TEST_CASE_METHOD(ComponentFixture, "SetupRegistry: a setup is stopped once its client has gone") {
  const WorkerState& worker = add_worker("w");
  const TaskSpec call{.id = make_task_id(client.id, 1)};
  setups.add(call, {});
  CHECK_THROWS_AS(setups.add(call, {}), ProtocolError);
  setups.drop_orphaned();
  CHECK((orders(worker).assigns.size() == 1 && orders(worker).stops.empty()));
  peers.remove(client.id);
  setups.drop_orphaned();
  CHECK((orders(worker).stops.size() == 1 && setups.find(call.id) == nullptr));
}

TEST_CASE_METHOD(ComponentFixture, "TaskGraph: a task is queued for review when its last hold goes") {
  Task& task = add_task();
  Peer& other = peers.add_client();
  graph.add_hold(other, task);
  graph.add_hold(other, task);
  graph.drop_hold(client, task);
  graph.drop_hold(client, task);  // The client has no hold left, so this changes nothing.
  CHECK((task.ref_count == 2 && !graph.has_reviews()));
  graph.drop_holds(other.id, task, other.holds.at(task.id));
  REQUIRE(graph.has_reviews());
  CHECK((&graph.pop_review() == &task && task.extra->holders.empty()));
}

TEST_CASE_METHOD(ComponentFixture, "Families: the next try of a parent is offered the children that were referenced") {
  Task& parent = add_task();
  Task& held = add_task();
  Task& dropped = add_task();
  Families::link(parent, held);
  Families::link(parent, dropped);
  graph.drop_submitter_hold(dropped);
  families.keep_children(parent);
  Orders next_try;
  Families::offer_children(parent, next_try);
  REQUIRE(next_try.children.size() == 1);
  CHECK(next_try.children[0].id == held.id);
  families.unlink_children(parent);
  CHECK((held.ref_count == 1 && Families::pending_descendants(parent).empty()));
}

TEST_CASE_METHOD(ComponentFixture, "ReadyPools: a pool is due again only when a capable worker changes") {
  states.make_ready(add_task({}, needing({.gpus = 1})));
  CHECK(pools.take_due().size() == 1);
  pools.on_worker_changed(add_worker("cpu"));
  CHECK(pools.take_due().empty());
  pools.on_worker_changed(add_worker("gpu", {.gpus = 1}));
  CHECK(pools.take_due().size() == 1);
  pools.on_worker_lost();
  CHECK(pools.take_due().size() == 1);
}

TEST_CASE_METHOD(ComponentFixture, "TaskStates: pools, counts and references follow the state and the pin mode") {
  Task& first = add_task();
  Task& second = add_task({&first});
  states.make_ready(first);
  states.make_ready(second);
  states.raise_level(second, level::nested);
  CHECK(pools.plain().ready.top() == &second);
  states.set(second, TaskState::released);
  states.set_pin_mode(second, Task::PinMode::lineage);
  CHECK((pools.plain().ready.size() == 1 && states.pending_count() == 1));
  CHECK((first.ref_count == 1 && first.lineage_ref_count == 1));
}

TEST_CASE_METHOD(ComponentFixture, "MemoryPolicy: a large value is unread until its reader has ended") {
  Task& value = add_stored(add_worker("w"), megabyte);
  Task& other_input = add_task();
  Task& reader = add_task({&value, &other_input});
  CHECK(memory.expect_reader(value, reader) == std::vector{&other_input});
  CHECK((reader.level == level::reader && memory.unread_bytes() == megabyte));
  states.make_ready(reader);
  CHECK(memory.active_readers() == 1);
  states.set(reader, TaskState::done);
  states.set_pin_mode(reader, Task::PinMode::none);
  CHECK((memory.active_readers() == 0 && memory.unread_bytes() == 0));
}

TEST_CASE_METHOD(ComponentFixture, "MemoryPolicy: a merge moves up no long row of tasks that others read too") {
  const bool are_shared = GENERATE(false, true);
  Task& value = add_stored(add_worker("w"), megabyte);
  std::vector<Task*> inputs{&value};
  for (int i = 0; i < 15; ++i) inputs.push_back(&add_task());
  Task& merge = add_task(inputs);
  Task& other = add_task({&value, inputs[1]});
  for (Task* input : inputs) input->dependents.push_back(merge.id);
  if (are_shared) inputs[1]->dependents.push_back(other.id);
  CHECK(memory.expect_reader(value, merge).size() == (are_shared ? 0 : 15));
  if (are_shared) CHECK(memory.expect_reader(value, other) == std::vector{inputs[1]});
}

TEST_CASE_METHOD(ComponentFixture, "DetachedTasks: failures in quick succession give one warning") {
  const FailurePtr failure = make_failure(Failure::Kind::threw, "as planned");
  for (Task* task : {&add_task(), &add_task()}) {
    detached.detach(*task);
    detached.detach(*task);
    CHECK((detached.count() == 1 && task->ref_count == 2));
    detached.on_ended(*task, failure.get());
  }
  CHECK(outbox.take_warnings().size() == 1);
}

TEST_CASE_METHOD(ComponentFixture, "FailureLog: the same failure on two workers is one entry") {
  for (const std::string name : {"a", "b"})
    failures.record(add_task(), *make_failure(Failure::Kind::threw, "task f on worker " + name + " threw x"), name,
                    now);
  REQUIRE(failures.entries().size() == 1);
  CHECK((failures.entries()[0].repeats == 1 && failures.entries()[0].workers.size() == 2));
}

TEST_CASE_METHOD(ComponentFixture, "FailureLog: a parent that passes on a dropped failure adds no entry") {
  const auto text = [](int i) { return "task f(" + std::to_string(i) + ") on worker a threw x"; };
  for (int i = 0; i < 100; ++i) failures.record(add_task(), *make_failure(Failure::Kind::threw, text(i)), "a", now);
  failures.record(add_task(), *make_failure(Failure::Kind::threw, text(30) + "\nin task g on worker b"), "b", now);
  CHECK((failures.entries().size() == 48 && failures.dropped() == 52 && failures.entries().back().number == 100));
}

TEST_CASE_METHOD(ComponentFixture, "FailureLogger: a flood gives some errors, and then the number of the others") {
  int count = 0;
  const auto fail = [&](int more) {
    for (; more > 0; --more)
      failures.record(add_task(), *make_failure(Failure::Kind::threw, std::to_string(count++)), "a", now);
  };
  using Records = std::vector<std::string>;
  FailureLogger logger;
  fail(2);
  CHECK(logger.take_records(failures, now) == Records{"0", "1"});
  fail(100);
  CHECK(logger.take_records(failures, now).size() == 18);
  CHECK(logger.take_records(failures, now + std::chrono::seconds{59}).empty());
  fail(1);
  CHECK(logger.take_records(failures, now + std::chrono::seconds{60}) ==
        Records{"the log leaves out 82 more errors of tasks", "102"});
  fail(20);
  CHECK(logger.take_records(failures, now + std::chrono::seconds{61}, true).back() ==
        "the log leaves out 1 more error of tasks");
}

TEST_CASE_METHOD(ComponentFixture, "Broadcasts: a third reader waits until a turn ends or expires") {
  WorkerState& source = add_worker("source");
  const Task& value = add_stored(source, 10 * megabyte);
  WorkerState& first = add_worker("first");
  WorkerState& third = add_worker("third");
  for (WorkerState* reader : {&first, &add_worker("second"), &third}) broadcasts.enqueue(value, *reader);
  CHECK((orders(third).results.empty() && third.is_congested()));
  SECTION("ends") { broadcasts.on_fetch_ended(value, first.id); }
  SECTION("expires") {
    now += transfer_timeout(10 * megabyte);
    broadcasts.expire_turns();
  }
  CHECK((orders(third).results.at(0).peer == source.id && !third.is_congested()));
}

TEST_CASE_METHOD(ComponentFixture, "ReplicaManager: a replica is ordered once, and a pending one is dropped too") {
  Task& value = add_stored(add_worker("source"), 2000);
  const WorkerState& target = add_worker("target");
  CHECK_FALSE(replicas.replicate(value, 2));
  CHECK_FALSE(replicas.replicate(value, 2));
  CHECK(orders(target).replicate == TaskIds{value.id});
  replicas.drop_all(value);
  CHECK(orders(target).drops == TaskIds{value.id});
}

TEST_CASE_METHOD(ComponentFixture, "RelayQueue: a receiver has at most four uploads in flight") {
  WorkerState& worker = add_worker("w");
  for (int i = 0; i < 5; ++i) relays.request(client, add_stored(worker, 2000).id);
  relays.start(client);
  REQUIRE(orders(worker).uploads.size() == 4);
  relays.finish(client.id, orders(worker).uploads[0].id, nullptr);
  CHECK(Outbox::has_notifications(client));
  relays.start(client);
  CHECK(orders(worker).uploads.size() == 5);
}

TEST_CASE("Drainer: the last worker's values are evacuated only within the budget") {
  ComponentFixture c{{.evacuation_budget = 3000}};
  WorkerState& worker = c.add_worker("w");
  Task& first = c.add_stored(worker, 2000);
  c.add_stored(worker, 2000);
  c.drainer.drain(worker);
  c.drainer.continue_sweeps();
  REQUIRE(worker.uploads_owed.size() == 1);
  Result upload{.id = first.id, .value = {Bytes{std::string(2000, 'x')}}};
  c.transfers.on_upload(worker, upload);
  CHECK(first.state == TaskState::evacuated);
  c.drainer.restart_sweeps();
  c.drainer.continue_sweeps();
  CHECK((worker.uploads_owed.empty() && !c.drainer.is_drained(worker)));
}

TEST_CASE_METHOD(ComponentFixture, "Lineage: dropping a task's lineage refunds it and frees the dependencies") {
  WorkerState& worker = add_worker("w");
  Task& input = add_stored(worker, 2000);
  Task& task = add_task({&input});
  store(task, worker, 2000);
  lineage.update(task);
  REQUIRE((lineage.bytes() > 0 && lineage.has_candidates()));
  lineage.drop(lineage.pop_candidate());
  lineage.update(task);
  CHECK((lineage.bytes() == 0 && input.lineage_ref_count == 0));
}

TEST_CASE("SmallResults: the limit returns to its default only at half of the budget") {
  ComponentFixture c{{.result_budget = 2500}};
  Task& task = c.add_task();
  task.payload = {Bytes{std::string(1000, 'x')}};
  for (int i = 0; i < 3; ++i) c.small_results.add(task);
  for (const bool accepts : {false, false, true}) {
    c.small_results.update_limit();
    CHECK(c.small_results.accepts(1000) == accepts);
    c.small_results.remove(task);
  }
}

TEST_CASE_METHOD(CheckpointFixture,
                 "TaskKeys: a key depends on the inputs, on a member's rank and on a lambda's build") {
  Task& a = add_task();
  Task& b = add_task();
  CHECK(keys.at(a.id) == keys.at(b.id));
  CHECK(keys.at(add_task({&a}).id) != keys.at(a.id));
  keys.combine({&a, &b});
  CHECK(keys.at(a.id) != keys.at(b.id));
  const auto key_of = [&](std::uint64_t function) { return keys.key_of_call(FunctionId{function}, {}, nullptr); };
  const Key named = key_of(1), lambda = key_of(1 | lambda_bit);
  keys.set_build("another");
  CHECK((key_of(1) == named && key_of(1 | lambda_bit) != lambda));
}

TEST_CASE_METHOD(CheckpointFixture, "CallTable: equal calls share a lookup, and run one at a time in order") {
  Task& first = add_durable();
  Task& second = add_durable();
  REQUIRE(checkpoint_requests.lookups.size() == 1);
  const Key key = checkpoint_requests.lookups[0];
  calls.on_miss(key);
  CHECK(calls.choose_runner(key) == &first);
  CHECK(calls.runner_for(second) == &first);
  calls.abandon_if_runner(first);
  CHECK(calls.take_abandoned() == std::vector{key});
  CHECK(calls.choose_runner(key) == &second);
}

TEST_CASE_METHOD(CheckpointFixture, "SaveQueue: a failed upload is tried again, and the value is retained meanwhile") {
  WorkerState& worker = add_worker("w");
  Task& task = add_durable();
  REQUIRE(calls.choose_runner(keys.at(task.id)) == &task);
  store(task, worker, 2000);
  saves.save(task);
  saves.start_uploads();
  saves.on_uploaded(task.id, nullptr);
  saves.start_uploads();
  CHECK((orders(worker).uploads.size() == 2 && task.ref_count == 2 && saves.unsaved_count() == 1));
  Value value;
  saves.on_uploaded(task.id, &value);
  CHECK((checkpoint_requests.saves.size() == 1 && task.ref_count == 1 && !saves.empty()));
  saves.on_saved(keys.at(task.id), true);
  CHECK((task.in_checkpoint() && saves.empty()));
}

TEST_CASE_METHOD(CheckpointFixture, "LoadQueue: a load counts against its receiver until the result has been taken") {
  for (int i = 0; i < 2; ++i) {
    Task& task = add_task();
    task.ensure_extra().size = 5 * megabyte;
    states.set(task, TaskState::checkpointed);
    loads.request(client, task.id);
  }
  loads.start_loads();
  loads.on_loaded(checkpoint_requests.loads.at(0), {});
  loads.start_loads();
  CHECK(checkpoint_requests.loads.size() == 1);
  loads.on_results_taken(client.id);
  loads.start_loads();
  CHECK(checkpoint_requests.loads.size() == 2);
}

TEST_CASE_METHOD(ComponentFixture, "GangTable: the leader is ready once all members are, and a failed try is final") {
  const TaskPolicyPtr pair = needing({.gang = 2});
  const std::vector members{&add_task({}, pair), &add_task({}, pair)};
  for (Task* member : members) {
    CHECK(pools.take_due().empty());
    CHECK(gangs.add_member(client, *member) == nullptr);
    CHECK(gangs.on_member_ready(*member) == nullptr);
  }
  CHECK((members[0]->state == TaskState::ready && members[1]->state == TaskState::waiting));

  Gang& gang = *members[0]->gang();
  const FailurePtr failure = make_failure(Failure::Kind::threw, "as planned");
  GangTable::begin_try(gang);
  gangs.abort_try(gang, failure);
  gang.lost_a_worker = GENERATE(false, true);
  for (Task* member : members) gangs.on_member_left_worker(*member);
  CHECK(gangs.on_member_ready(*members[1]) == (gang.lost_a_worker ? nullptr : failure));
}

TEST_CASE_METHOD(ComponentFixture, "Assignments: a task that has reserved a GPU is withdrawn when it loses an input") {
  WorkerState& worker = add_worker("w", {.gpus = 1});
  Task& input = add_stored(worker, 2000);
  Task& task = add_task({&input}, needing({.gpus = 1}));
  assignments.assign(task, worker);
  CHECK(worker.reserved.gpus == 1);
  values.remove_replica(input, worker);
  assignments.recall_for_lost_inputs();
  CHECK(orders(worker).withdrawals == TaskIds{task.id});
  assignments.remove(task);
  CHECK((worker.reserved.gpus == 0 && worker.assigned.empty() && !task.assignment.withdrawn));
}

TEST_CASE("PriorityInheritance: the inputs of an awaited task are raised as the budget allows") {
  ComponentFixture c{{.steps_per_pass = 1}};
  Task& input = c.add_task();
  Task& awaited = c.add_task({&input});
  c.inheritance.raise(awaited);
  CHECK((awaited.level == level::nested && input.level == level::fresh_root && c.inheritance.has_work()));
  c.budget.begin_pass();
  c.inheritance.continue_raising();
  CHECK((input.level == level::nested && !c.inheritance.has_work()));
}

}  // namespace weft::detail::scheduler
