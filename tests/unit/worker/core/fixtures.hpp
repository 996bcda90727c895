#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <string>

#include "common/memory/spilled_value.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/fake_spill.hpp"
#include "worker/core/worker_core.hpp"

namespace core_test {

using namespace weft::detail;
using namespace weft::detail::worker;
using namespace std::chrono_literals;

inline constexpr FunctionId plain{1};
inline constexpr FunctionId pipelined{3};

inline Value value_of(std::size_t size) { return {Bytes{std::string(size, 'x')}}; }
inline TaskPolicyPtr shared(const TaskPolicy& policy) { return std::make_shared<const TaskPolicy>(policy); }

/// Gives the item its spilled form, as a successful write does.
inline void pretend_written(SpillItem& item) { item.value.head = spilled_form(item.value.head); }

/// A host whose clock the test advances, and whose threads and disk do nothing by themselves.
struct FakeHost : Host {
  FakeHost() { futures.set_peer(PeerId{2}); }
  virtual ~FakeHost() = default;

  Time now() override { return clock; }
  const Function* find_function(FunctionId id) override { return &functions.at(id == pipelined ? 1 : 0); }
  bool is_pipelined(const Function& function) override { return function.id == pipelined; }
  TaskThread* create_thread() override { return threads.size() < max_threads ? &threads.emplace_back() : nullptr; }
  void wake(TaskThread&) override {}
  void write_to_disk(std::vector<SpillItem> items) override { batch = std::move(items); }
  std::string spill_directory() override { return "/scratch"; }
  void prepare_upload(Upload) override {}
  void push(const std::string& address, TaskId, const Bytes&) override { pushed_to.push_back(address); }
  void warn(std::string text) override { warnings += text; }

  TaskId next_id() { return make_task_id(PeerId{1}, ++assigned); }

  Time clock{1h};
  std::array<Function, 2> functions{{{plain, "make"}, {pipelined, "pipelined"}}};
  std::deque<TaskThread> threads;
  std::size_t max_threads = 100;
  std::vector<SpillItem> batch;  ///< The write that is under way.
  std::string warnings;
  std::vector<std::string> pushed_to;
  std::uint64_t assigned = 0;
  client::Outbox outbox;
  Report& report = outbox.report();
  client::FutureTable futures{outbox};
};

/// A whole core, whose tasks end when the test says so. Its invariants are checked after each step.
struct CoreFixture : FakeHost {
  explicit CoreFixture(CoreSettings settings = {.name = "w"}) : core{*this, futures, outbox, std::move(settings)} {}

  void receive(Orders orders) {
    core.receive(orders);
    core.check_invariants();
  }
  TaskId assign(TaskSpec spec = {}, std::vector<Result> results = {}) {
    spec.id = next_id();
    if (spec.function == FunctionId::scatter) spec.function = plain;
    Orders orders;
    orders.assigns = {spec};
    orders.results = std::move(results);
    receive(std::move(orders));
    return spec.id;
  }
  [[nodiscard]] TaskThread& thread_of(TaskId id) { return *task_of(*futures.find(id))->thread; }
  FutureState& submit_child(TaskId parent) {
    return core.submit_child(*task_of(*futures.find(parent)), {.function = &functions[0]});
  }
  void finish(TaskThread& thread, Outcome outcome = {}) {
    core.finish(thread, std::move(outcome));
    core.check_invariants();
  }
  void finish(TaskId id, Outcome outcome = {}) {
    REQUIRE(running().contains(id));
    finish(thread_of(id), std::move(outcome));
  }
  void tick(Duration time = 1ms) {
    static_cast<void>(core.tick(clock += time));
    core.check_invariants();
  }
  /// Lets time go by with regular ticks, so that it is not taken for a suspension.
  void advance(Duration time) {
    for (const Time end = clock + time; clock < end;) tick(50ms);
  }
  [[nodiscard]] std::set<TaskId> running() const {
    std::set<TaskId> ids;
    for (const TaskThread& thread : threads) {
      if (thread.state == TaskThread::State::running) ids.insert(thread.top->future->id);
    }
    return ids;
  }
  /// The failure in the latest result, or null.
  [[nodiscard]] FailurePtr last_failure() const {
    return report.results.empty() ? nullptr : report.results.back().failure;
  }

  WorkerCore core;
};

}  // namespace core_test
