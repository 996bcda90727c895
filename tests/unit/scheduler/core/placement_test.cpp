// Which worker gets which task, how much memory those choices take, and how popular values spread.

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

constexpr std::uint64_t chunk = 10 << 20;
constexpr FunctionId produce{1};
constexpr FunctionId consume{5};

/// Two scripted workers, each with one slot and memory for 20 chunks. A producer makes a chunk in one step, and a
/// consumer takes `consumer_steps` steps.
struct PipelineFixture : CoreFixture {
  struct ScriptedWorker {
    PeerId id;
    std::deque<TaskSpec> queue{};
    std::uint64_t received = 0;
    int steps_worked = 0;
  };

  void add_scripted(const std::string& name) { scripted.push_back({add_worker(name, {.memory = 20 * chunk})}); }

  void step(ScriptedWorker& worker) {
    for (TaskSpec& spec : orders_for(worker.id).assigns) {
      ++worker.received;
      critical_producers += spec.function == produce && spec.level == level::critical;
      worker.queue.push_back(std::move(spec));
    }
    const auto is_ready = [&](const TaskSpec& spec) {
      return std::all_of(spec.inputs.begin(), spec.inputs.end(), [&](TaskId id) { return finished.contains(id); });
    };
    const auto next = std::find_if(worker.queue.begin(), worker.queue.end(), is_ready);
    report(worker.id, [&](Report& r) {
      if (next != worker.queue.end() && (next->function == produce || ++worker.steps_worked % consumer_steps == 0)) {
        r.results = {next->function == produce ? Result{.id = next->id, .kind = Result::Kind::stored, .size = chunk}
                                               : Result{.id = next->id}};
        finished.insert(next->id);
        worker.queue.erase(next);
      }
      const std::uint64_t window_end =
          worker.received + std::none_of(worker.queue.begin(), worker.queue.end(), is_ready);
      r.load = WorkerLoad{window_end, window_end};
    });
  }

  /// Runs every task, with only the last one held, and returns the most chunks that were stored at once.
  std::uint64_t peak_chunks() {
    report(client, [&](Report& r) {
      for (std::uint64_t i = 1; i < submitted; ++i) r.releases.push_back(make_task_id(client, i));
    });
    std::uint64_t peak = 0;
    for (int steps = 0; core.has_pending_tasks(); ++steps) {
      REQUIRE(steps < 10'000);
      for (ScriptedWorker& worker : scripted) step(worker);
      std::uint64_t stored = 0;
      for (const auto& [name, worker] : core.workers()) stored += worker->stored_bytes;
      peak = std::max(peak, stored / chunk);
    }
    REQUIRE(finished.size() == submitted);
    return peak;
  }

  TaskIds producers(std::size_t count) {
    TaskIds ids(count);
    for (TaskId& id : ids) id = submit({}, nullptr, produce);
    return ids;
  }

  PipelineFixture() {
    add_scripted("a");
    add_scripted("b");
  }

  std::vector<ScriptedWorker> scripted;
  std::set<TaskId> finished;
  int consumer_steps = 1;
  std::size_t critical_producers = 0;
};

}  // namespace

TEST_CASE_METHOD(PipelineFixture, "MemoryPolicy: pairs from two long maps are made and used together") {
  const TaskIds xs = producers(100);
  const TaskIds ys = producers(100);
  TaskIds sums;
  for (std::size_t i = 0; i < xs.size(); ++i) sums.push_back(submit({xs[i], ys[i]}, nullptr, consume));
  submit(sums, nullptr, consume);
  CHECK(peak_chunks() <= 8);
}

TEST_CASE_METHOD(PipelineFixture, "MemoryPolicy: producers do not run far ahead of a slow chain of consumers") {
  consumer_steps = 10;
  TaskId sum = submit({}, nullptr, consume);
  for (const TaskId x : producers(100)) sum = submit({sum, x}, nullptr, consume);
  CHECK(peak_chunks() <= 13);  // A quarter of the memory, plus the chunks that are being made.
}

TEST_CASE_METHOD(PipelineFixture, "MemoryPolicy: producers that became critical before any had run are held back too") {
  consumer_steps = 10;
  TaskId sum = submit({}, nullptr, consume);
  for (const TaskId x : producers(100)) sum = submit({sum, x}, nullptr, consume);
  report(scripted[0].id, [](Report& r) { r.task_counts = {{produce, 0, 0, 1s}, {consume, 0, 0, 10s}}; });
  advance(500ms);
  CHECK(peak_chunks() <= 13);
  CHECK(critical_producers > 20);
}

TEST_CASE_METHOD(PipelineFixture, "MemoryPolicy: producers are not held back for a consumer that needs them all") {
  submit(producers(100), nullptr, consume);
  CHECK(peak_chunks() == 100);
}

TEST_CASE_METHOD(PipelineFixture, "MemoryPolicy: producers for other readers pass those that are held back") {
  constexpr FunctionId other_reader{9};
  consumer_steps = 1000;
  TaskId sum = producers(1).front();
  for (const TaskId x : producers(30)) sum = submit({sum, x}, nullptr, consume);
  const TaskIds unrelated = producers(5);
  submit(unrelated, nullptr, other_reader);
  for (int steps = 0; steps < 3000 && !finished.contains(unrelated.back()); ++steps) {
    for (ScriptedWorker& worker : scripted) step(worker);
  }
  CHECK(finished.contains(unrelated.back()));
  CHECK(finished.size() < 30);
}

TEST_CASE("SmallResults: workers keep small results once the scheduler has too many") {
  CoreFixture fixture{{.result_budget = 10'000}};
  const PeerId worker = fixture.add_worker("w", {.cpus = 20});
  TaskIds ids(11);
  for (TaskId& id : ids) {
    CHECK(fixture.orders_for(worker).small_limit == 0);
    id = fixture.submit();
    fixture.report(worker, [&](Report& r) { r.results = {{.id = id, .value = {Bytes{std::string(1000, 'x')}}}}; });
  }
  CHECK(fixture.orders_for(worker).small_limit == 256);
  CHECK(fixture.orders_for(fixture.add_worker("late")).small_limit == 256);
  fixture.report(fixture.client, [&](Report& r) { r.releases = ids; });
  CHECK(fixture.orders_for(worker).small_limit == small_value_limit);
}

TEST_CASE_METHOD(CoreFixture,
                 "TransferHandler: a value that every worker wants spreads from the replicas already made") {
  std::vector<PeerId> workers{add_worker("origin")};
  const TaskId value = submit();
  report(workers[0], [&](Report& r) { r.results = {{.id = value, .kind = Result::Kind::stored, .size = chunk}}; });
  for (int i = 1; i < 81; ++i) {
    workers.push_back(add_worker(std::to_string(i)));
    submit({value}, policy({.needs = {.workers = {std::to_string(i)}}}));
  }
  const bool first_reader_never_fetches = GENERATE(false, true);

  int rounds = 0;
  for (std::size_t replicas = 1; replicas < workers.size() - first_reader_never_fetches; ++rounds) {
    REQUIRE(rounds < 10);
    std::map<PeerId, std::vector<PeerId>> readers;
    for (const PeerId worker : workers) {
      for (Orders orders = orders_for(worker); !orders.results.empty(); orders = orders_for(worker)) {
        if (orders.results[0].address)
          readers[orders.results[0].peer].push_back(worker);
        else
          report(worker, [&](Report& r) { r.misses = {{value, PeerId::none, true}}; });
      }
    }
    for (const auto& [source, its_readers] : readers) {
      CHECK(its_readers.size() <= 2);
      for (const PeerId reader : its_readers) {
        if (first_reader_never_fetches && reader == workers[1]) continue;
        report(reader, [&](Report& r) { r.new_replicas = {value}; });
        ++replicas;
      }
    }
  }
  CHECK(rounds <= 4 + first_reader_never_fetches);  // Each round triples the replicas.
}

TEST_CASE("CheckpointHandler: a resumed run loads a popular value once, and only a few values at a time") {
  CoreFixture fixture{{.checkpointing = true}};
  const auto find_in_checkpoint = [&](std::uint64_t number) {
    const TaskId id = fixture.submit({}, policy({.durable = true}), FunctionId{1 + 4 * number});
    fixture.core.looked_up(fixture.core.take_checkpoint_requests().lookups.at(0), CheckpointHit{5 * chunk});
    return id;
  };
  const bool all_want_the_same = GENERATE(true, false);
  const TaskId popular = find_in_checkpoint(0);
  std::vector<PeerId> workers;
  std::vector<CheckpointRequests::Load> loads;
  for (std::uint64_t i = 0; i < 20; ++i) {
    const TaskId wanted = all_want_the_same ? popular : find_in_checkpoint(i + 1);
    workers.push_back(fixture.add_worker(std::to_string(i)));
    fixture.report(workers.back(), [&](Report& r) { r.misses = {{wanted, PeerId::none, true}}; });
    for (const CheckpointRequests::Load& load : fixture.core.take_checkpoint_requests().loads) loads.push_back(load);
  }
  REQUIRE(loads.size() == (all_want_the_same ? 1 : 3));

  fixture.core.loaded(loads[0], {Bytes::uninitialized(5 * chunk)});
  CHECK(fixture.orders_for(workers[0]).results.at(0).value.size() == 5 * chunk);
  CHECK(fixture.orders_for(workers[0]).empty());
  fixture.report(workers[0], [&](Report& r) { r.new_replicas = {loads[0].id}; });
  CHECK(fixture.core.take_checkpoint_requests().loads.size() == (all_want_the_same ? 0 : 1));
  if (all_want_the_same) CHECK(fixture.orders_for(workers[1]).results.at(0).size == 5 * chunk);
}

TEST_CASE("Dispatcher: durable tasks wait while their large results outrun the checkpoint") {
  CoreFixture fixture{{.checkpointing = true}};
  const PeerId worker = fixture.add_worker("w");
  std::uint64_t started = 0;
  for (std::uint64_t i = 0; i < 20; ++i) {
    const TaskId id = fixture.submit({}, policy({.durable = true}), FunctionId{1 + 4 * i});
    fixture.core.looked_up(fixture.core.take_checkpoint_requests().lookups.at(0), std::nullopt);
    fixture.core.schedule(fixture.now);
    started += fixture.orders_for(worker).assigns.size();
    fixture.report(worker, [&](Report& r) {
      r.results = {{.id = id, .kind = Result::Kind::stored, .size = 5 * chunk}};
      r.load = WorkerLoad{started + 1, started + 1};
    });
  }
  CHECK(started == 5);
  CHECK(fixture.core.unsaved_count() == 5);
  CHECK_THAT(fixture.core.explain().at(0).reason, ContainsSubstring("checkpoint"));
}

TEST_CASE_METHOD(
    CoreFixture,
    "Dispatcher: a returned task is queued for the GPU again, unless another GPU is free or the running task waits") {
  const TaskPolicyPtr gpu = needing({.gpus = 1});
  const PeerId worker = add_worker("w", {.cpus = 2, .gpus = 1});
  const WorkerLoad wide_window{.idle_window_end = 100, .window_end = 100};
  report(worker, [&](Report& r) { r.load = wide_window; });
  const TaskId running = submit({}, gpu), next = submit({}, gpu), later = submit({}, gpu);
  CHECK(assigned_to(worker) == TaskIds{running, next, later});
  report(worker, [&](Report& r) { r.started = {running}, r.returns = {next, later}; });
  CHECK(assigned_to(worker) == TaskIds{next});

  SECTION("another GPU") {
    const PeerId other = add_worker("other", {.cpus = 2, .gpus = 1});
    report(other, [&](Report& r) { r.load = wide_window; });
    CHECK(assigned_to(other) == TaskIds{later});
    CHECK_FALSE(orders_for(worker).recall_gpu_tasks);
    report(other, [&](Report& r) { r.results = {{.id = later}}; });
    CHECK(orders_for(worker).recall_gpu_tasks);
    report(worker, [&](Report& r) { r.returns = {next}; });
    CHECK(assigned_to(other) == TaskIds{next});
  }
  SECTION("a wait") {
    report(worker, [&](Report& r) { r.waits = {{running, {next}, false}}; });
    CHECK(orders_for(worker).withdrawals == TaskIds{next});
    report(worker, [&](Report& r) { r.returns = {next}; });
    CHECK(orders_for(worker).assigns.at(0).place == TaskSpec::Place::borrowing);
  }
}

TEST_CASE_METHOD(CoreFixture,
                 "WorkStealer: an idle worker makes a busy worker return half of its stealable tasks, once") {
  const PeerId busy = add_worker("busy");
  report(busy, [](Report& r) { r.load = WorkerLoad{.stealable = 10}; });
  CHECK(orders_for(busy).recall == 0);
  add_worker("idle");
  run_passes();
  CHECK(orders_for(busy).recall == 5);
  run_passes();
  CHECK(orders_for(busy).recall == 0);
}

TEST_CASE_METHOD(CoreFixture,
                 "GangReservation: a waiting gang's reservation keeps later tasks off the workers that it needs") {
  const PeerId first = add_worker("first", {.memory = 100});
  const TaskId blocker = submit({}, needing({.memory = 100}));
  const PeerId second = add_worker("second", {.memory = 100});
  const TaskPolicyPtr pair = needing({.memory = 100, .gang = 2});
  const TaskIds members{submit({}, pair), submit({}, pair)};
  const TaskId later = submit({}, needing({.memory = 50}));
  CHECK(assigned_to(first) == TaskIds{blocker});
  CHECK(assigned_to(second).empty());
  SECTION("until the gang starts") {
    report(first, [&](Report& r) { r.results = {{.id = blocker}}; });
    const TaskIds started{assigned_to(first).at(0), assigned_to(second).at(0)};
    CHECK(std::ranges::is_permutation(started, members));
  }
  SECTION("until it times out") {
    advance(31s);
    CHECK(assigned_to(second) == TaskIds{later});
  }
}

TEST_CASE_METHOD(CoreFixture, "GangPlacer: each member goes to the worker that stores its input") {
  const PeerId first = add_worker("a");
  const PeerId second = add_worker("b");
  const PeerId third = add_worker("c");
  const auto value_on = [&](PeerId worker, const std::string& name) {
    const TaskId id = submit({}, needing({.workers = {name}}));
    REQUIRE(assigned_to(worker) == TaskIds{id});
    report(worker, [&](Report& r) { r.results = {stored_result(id, 2000)}; });
    return id;
  };
  const TaskIds inputs{value_on(third, "c"), value_on(second, "b")};
  const TaskPolicyPtr pair = needing({.gang = 2});
  const TaskIds members{submit({inputs[0]}, pair), submit({inputs[1]}, pair)};
  CHECK(assigned_to(third) == TaskIds{members[0]});
  CHECK(assigned_to(second) == TaskIds{members[1]});
  CHECK(assigned_to(first).empty());
}

TEST_CASE_METHOD(CoreFixture, "GangPlacer: a ready gang that loses an input starts only once that is computed again") {
  const PeerId lost = add_worker("lost");
  const TaskId input = submit();
  report(lost, [&](Report& r) { r.results = {stored_result(input, 2000)}; });
  const TaskPolicyPtr pair = needing({.gang = 2});
  const TaskIds members{submit({}, pair), submit({input}, pair)};
  core.remove_peer(lost, {}, now);
  const PeerId first = add_worker("a");
  const PeerId second = add_worker("b");
  run_passes();
  const TaskIds on_first = assigned_to(first);
  const TaskIds on_second = assigned_to(second);
  REQUIRE(on_first.size() + on_second.size() == 1);
  const auto [source, other] = on_first.empty() ? std::pair{second, first} : std::pair{first, second};
  CHECK((on_first.empty() ? on_second : on_first) == TaskIds{input});

  report(source, [&](Report& r) { r.results = {stored_result(input, 2000)}; });
  CHECK(assigned_to(source) == TaskIds{members[1]});
  CHECK(assigned_to(other) == TaskIds{members[0]});
}
