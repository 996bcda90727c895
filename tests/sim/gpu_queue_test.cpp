// Which tasks have a worker's GPU and which wait for it, in the worker's core and in the scheduler's.

#include <deque>

#include "tests/sim/bench.hpp"
#include "tests/support/catch.hpp"
#include "worker/core/worker_core.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

namespace {

constexpr FunctionId users{1}, pipelined{2};

TaskPolicyPtr on_gpu(std::int32_t priority = 0, Duration timeout = {}) {
  return std::make_shared<const TaskPolicy>(TaskPolicy{.priority = priority, .timeout = timeout, .needs = {.gpus = 1}});
}

/// A worker with one slot, whose tasks end when the test says so.
struct GpuWorker final : WorkerCore::Host {
  GpuWorker() { core.join(PeerId{2}); }

  Time now() override { return clock; }
  const Function* find_function(FunctionId id) override { return &functions.at(number(id) - 1); }
  bool is_pipelined(const Function& function) override { return function.id == pipelined; }
  Strand* new_strand() override { return &strands.emplace_back(core); }
  void wake(Strand&) override {}
  void write_out(std::vector<Spill>) override {}
  void prepare_upload(Upload) override {}
  void warn(std::string) override {}

  TaskId assign(FunctionId function, std::int32_t priority = 0, Duration timeout = {}) {
    Orders orders;
    const TaskId id = make_task_id(PeerId{1}, ++assigned);
    orders.assigns = {{.id = id, .function = function, .policy = on_gpu(priority, timeout)}};
    core.receive(orders);
    core.check_invariants();
    return id;
  }
  [[nodiscard]] std::set<TaskId> running() const {
    std::set<TaskId> ids;
    for (const Strand& strand : strands) {
      if (strand.top != nullptr) ids.insert(strand.top->cell->id);
    }
    return ids;
  }
  void finish(TaskId id) {
    const auto runs_it = [&](const Strand& strand) { return strand.top != nullptr && strand.top->cell->id == id; };
    core.finish(*std::ranges::find_if(strands, runs_it), {});
    core.check_invariants();
  }
  TaskIds returned_after(Duration time) {
    static_cast<void>(core.tick(clock += time));
    core.check_invariants();
    return std::exchange(core.finish_report().returns, {});
  }

  std::array<Function, 2> functions{{{users, "users"}, {pipelined, "pipelined"}}};
  Time clock{1h};
  std::uint64_t assigned = 0;
  std::deque<Strand> strands;
  WorkerCore core{*this, {.name = "w"}};
};

}  // namespace

TEST_CASE("three pipelined tasks share a GPU, and a user's task has it alone") {
  GpuWorker worker;
  const TaskId a = worker.assign(pipelined), b = worker.assign(pipelined), c = worker.assign(pipelined);
  const TaskId d = worker.assign(pipelined), user = worker.assign(users), e = worker.assign(pipelined);
  CHECK(worker.running() == std::set{a, b, c});
  worker.finish(a);
  CHECK(worker.running() == std::set{b, c, d});
  worker.finish(c);
  worker.finish(b);
  CHECK(worker.running() == std::set{d});
  worker.finish(d);
  CHECK(worker.running() == std::set{user});
  worker.finish(user);
  CHECK(worker.running() == std::set{e});
}

TEST_CASE("a task with a timeout does not share the GPU") {
  GpuWorker worker;
  const TaskId first = worker.assign(pipelined, 0, 1min);
  worker.assign(pipelined, 0, 1min);
  CHECK(worker.running() == std::set{first});
}

TEST_CASE("the task with the highest priority has the GPU next") {
  GpuWorker worker;
  const TaskId first = worker.assign(users);
  worker.assign(users);
  const TaskId urgent = worker.assign(users, 1);
  worker.finish(first);
  CHECK(worker.running() == std::set{urgent});
}

TEST_CASE("behind a long task the next one waits up to a second, and the others are returned") {
  GpuWorker worker;
  worker.assign(users);
  CHECK(worker.returned_after(1min).empty());
  const TaskId next = worker.assign(users), later = worker.assign(users);
  CHECK(worker.returned_after(10ms) == TaskIds{later});
  CHECK(worker.returned_after(900ms).empty());
  CHECK(worker.returned_after(100ms) == TaskIds{next});

  const TaskId wanted_elsewhere = worker.assign(users);
  Orders recall;
  recall.recall_gpu_tasks = true;
  worker.core.receive(recall);
  CHECK(worker.returned_after(10ms) == TaskIds{wanted_elsewhere});
}

TEST_CASE("a returned task lines up again, unless another GPU is free or the running task waits") {
  sim::Bench bench;
  const PeerId worker = bench.add_worker("w", {.cpus = 2, .gpus = 1});
  const WorkerLoad roomy{.idle_window_end = 100, .window_end = 100};
  bench.say(worker, [&](Report& report) { report.load = roomy; });
  const TaskId running = bench.submit({}, on_gpu()), next = bench.submit({}, on_gpu()),
               later = bench.submit({}, on_gpu());
  const auto assigned_to = [&](PeerId peer) {
    TaskIds ids;
    for (const TaskSpec& spec : bench.mail(peer).assigns) ids.push_back(spec.id);
    return ids;
  };
  CHECK(assigned_to(worker) == TaskIds{running, next, later});
  bench.say(worker, [&](Report& report) { report.started = {running}, report.returns = {next, later}; });
  CHECK(assigned_to(worker) == TaskIds{next});

  SECTION("another GPU") {
    const PeerId other = bench.add_worker("other", {.cpus = 2, .gpus = 1});
    bench.say(other, [&](Report& report) { report.load = roomy; });
    CHECK(assigned_to(other) == TaskIds{later});
    CHECK_FALSE(bench.mail(worker).recall_gpu_tasks);
    bench.say(other, [&](Report& report) { report.results = {{.id = later}}; });
    CHECK(bench.mail(worker).recall_gpu_tasks);
    bench.say(worker, [&](Report& report) { report.returns = {next}; });
    CHECK(assigned_to(other) == TaskIds{next});
  }
  SECTION("a wait") {
    bench.say(worker, [&](Report& report) { report.waits = {{running, {next}, false}}; });
    bench.say(worker, [&](Report& report) { report.returns = {next}; });
    CHECK(assigned_to(worker).empty());
  }
}
