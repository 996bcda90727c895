#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

inline TaskPolicyPtr policy(TaskPolicy options) { return std::make_shared<const TaskPolicy>(std::move(options)); }
inline TaskPolicyPtr needing(ResourceSet needs) { return policy({.needs = std::move(needs)}); }

/// The result of a task whose value stays on its worker.
inline Result stored_result(TaskId id, std::uint64_t size) {
  return {.id = id, .kind = Result::Kind::stored, .size = size};
}

inline std::optional<Result> result_in(const Orders& orders, TaskId id) {
  const auto found = std::ranges::find(orders.results, id, &Result::id);
  return found != orders.results.end() ? std::optional{*found} : std::nullopt;
}

/// A SchedulerCore with one client. The test plays the client and the workers by writing their reports.
struct CoreFixture {
  explicit CoreFixture(const CoreSettings& settings = {.no_workers_timeout = std::chrono::minutes{1}})
      : core{settings} {}

  /// Delivers a report without running a pass.
  void receive(PeerId sender, const std::function<void(Report&)>& fill) {
    Report rows;
    fill(rows);
    core.receive(sender, rows, now);
  }

  /// Delivers a report, and runs passes until the core has nothing left to do.
  void report(PeerId sender, const std::function<void(Report&)>& fill) {
    receive(sender, fill);
    run_passes();
  }

  /// Runs passes until the core has nothing left to do, and returns their number. Checks the invariants after each.
  std::size_t run_passes() {
    std::size_t passes = 0;
    do {
      core.schedule(now);
      core.check_invariants();
      (void)core.take_recipients();
      ++passes;
    } while (core.wants_pass());
    return passes;
  }

  TaskId submit(const TaskIds& inputs = {}, const TaskPolicyPtr& options = nullptr,
                FunctionId function = FunctionId{1}) {
    const TaskId id = make_task_id(client, ++submitted);
    report(client, [&](Report& r) {
      r.submits = {{.id = id, .function = function, .inputs = {inputs.begin(), inputs.end()}, .policy = options}};
    });
    return id;
  }

  /// Takes the peer's next batch of orders, which may be empty.
  Orders orders_for(PeerId peer) {
    Orders* orders = core.next_orders(peer);
    return orders != nullptr ? std::exchange(*orders, {}) : Orders{};
  }

  /// Takes the worker's next batch of orders, and returns the tasks that it assigns.
  TaskIds assigned_to(PeerId worker) {
    TaskIds ids;
    for (const TaskSpec& spec : orders_for(worker).assigns) ids.push_back(spec.id);
    return ids;
  }

  /// Lets time go by, with ticks and passes.
  void advance(Duration time) {
    for (const Time end = now + time; now < end; now += std::chrono::milliseconds{250}) {
      core.tick(now);
      run_passes();
    }
  }

  /// Adds a worker on a host of its own.
  PeerId add_worker(const std::string& name, const ResourceSet& capacity = {}) {
    return core.add_worker({name, name, std::make_shared<const std::string>(name + ":1"), capacity}, now);
  }

  Time now{std::chrono::hours{1}};
  SchedulerCore core;
  PeerId client = core.add_client();
  std::uint64_t submitted = 0;
};

}  // namespace weft::detail::scheduler
