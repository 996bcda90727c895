// What the worker's core decides about memory, on a clock that the test turns.

#include <deque>

#include "tests/support/catch.hpp"
#include "worker/core/spilled.hpp"
#include "worker/core/worker_core.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t limit = 1'000'000;
constexpr std::size_t tenth = limit / 10;

struct Lost final : OnDisk {
  [[nodiscard]] Bytes copy_to_host() const override { return {}; }
};

struct OneSlot : WorkerCore::Host {
  OneSlot() { core.join(PeerId{2}); }
  virtual ~OneSlot() = default;

  Time now() override { return clock; }
  const Function* find_function(FunctionId) override { return &function; }
  Strand* new_strand() override { return &strands.emplace_back(core); }
  void wake(Strand&) override {}
  void write_out(std::vector<Spill> spills) override { batch = std::move(spills); }
  std::string spill_place() override { return "/scratch"; }
  void prepare_upload(Upload) override {}
  void warn(std::string text) override { warnings += text; }

  TaskId assign(const TaskIds& inputs = {}, std::vector<Result> known = {}) {
    Orders orders;
    const TaskId id = make_task_id(PeerId{1}, ++assigned);
    orders.assigns = {{.id = id, .function = function.id, .inputs = inputs}};
    orders.results = std::move(known);
    core.receive(orders);
    core.check_invariants();
    return id;
  }
  [[nodiscard]] bool running() const { return strands.front().state == Strand::State::running; }
  void finish(std::size_t size) {
    REQUIRE(running());
    core.finish(strands.front(), {.value = {Bytes{std::string(size, 'x')}}});
    core.check_invariants();
  }
  TaskIds produce(int count) {
    TaskIds ids;
    for (int i = 0; i < count; ++i) {
      ids.push_back(assign());
      finish(tenth);
    }
    return ids;
  }
  void write_all() {
    while (!batch.empty()) {
      for (Spill& spill : batch) spill.value.head = placeholder_for(std::make_unique<Lost>(), spill.value.size());
      core.written(std::exchange(batch, {}), {});
    }
    core.check_invariants();
  }
  void pass(Duration time, bool all_workers_full) {
    for (const Time end = clock + time; clock < end; clock += 1s) {
      Orders orders;
      orders.all_workers_full = all_workers_full;
      core.receive(orders);
      core.measured(core.memory_use().values);
      core.check_invariants();
    }
  }
  [[nodiscard]] FailurePtr last_failure() { return core.finish_report().results.back().failure; }

  Time clock{1h};
  Function function{FunctionId{1}, "make"};
  std::deque<Strand> strands;
  std::vector<Spill> batch;
  std::string warnings;
  std::uint64_t assigned = 0;
  WorkerCore core{*this, {.name = "w", .memory_limit = limit}};
};

}  // namespace

TEST_CASE_METHOD(OneSlot, "what was used longest ago is spilled first") {
  const TaskIds ids = produce(4);
  CHECK(batch.empty());
  (void)core.serve(ids[0]);
  (void)produce(3);
  write_all();
  CHECK_FALSE(is_spilled(core.serve(ids[0]).value));
  CHECK(is_spilled(core.serve(ids[1]).value));
  CHECK(core.memory_use().values <= 6 * tenth);
}

TEST_CASE_METHOD(OneSlot, "a task waits for a slow disk and fails for one that hangs") {
  (void)produce(8);
  assign();
  pass(1min, true);
  CHECK_FALSE(running());
  CHECK_FALSE(last_failure());
  CHECK_THAT(warnings, ContainsSubstring("/scratch") && ContainsSubstring("task make"));

  SECTION("slow") {
    write_all();
    CHECK(running());
  }
  SECTION("hung") {
    pass(1h, false);
    CHECK(core.finish_report().load->full);
    CHECK_FALSE(last_failure());  // Another worker may yet take it.
    pass(1s, true);
    REQUIRE(last_failure());
    CHECK_THAT(last_failure()->text, ContainsSubstring("/scratch") && ContainsSubstring("--local-directory"));
  }
}

TEST_CASE_METHOD(OneSlot, "inputs are not fetched ahead while memory is short and there is work to go on with") {
  (void)produce(6);
  write_all();
  assign();
  assign();
  core.measured(6 * tenth);
  const TaskId remote = make_task_id(PeerId{3}, 1);
  assign({remote}, {{.id = remote,
                     .kind = Result::Kind::stored,
                     .size = tenth,
                     .address = std::make_shared<const std::string>("elsewhere")}});
  CHECK(core.take_commands().fetches.empty());
  finish(1);
  write_all();
  CHECK(core.take_commands().fetches.size() == 1);
}
