#pragma once

#include <functional>

#include "scheduler/core/scheduler_core.hpp"

namespace sim {

using namespace weft::detail;

/// The scheduler's core with one client, for tests that play its peers by hand.
struct Bench {
  explicit Bench(SchedulerCore::Settings settings = {.no_workers_timeout = std::chrono::minutes{1}}) : core{settings} {}

  void say(PeerId sender, const std::function<void(Report&)>& fill) {
    Report report;
    fill(report);
    core.receive(sender, report, now);
    settle();
  }

  /// Returns the number of passes that it took.
  std::size_t settle() {
    std::size_t passes = 0;
    do {
      core.schedule(now);
      core.check_invariants();
      (void)core.take_addressees();
      ++passes;
    } while (core.wants_pass());
    return passes;
  }

  TaskId submit(const TaskIds& inputs = {}, const TaskPolicyPtr& policy = nullptr,
                FunctionId function = FunctionId{1}) {
    const TaskId id = make_task_id(client, ++submitted);
    say(client, [&](Report& r) { r.submits = {{.id = id, .function = function, .inputs = inputs, .policy = policy}}; });
    return id;
  }

  Orders mail(PeerId peer) {
    Orders* orders = core.next_orders(peer);
    return orders != nullptr ? std::exchange(*orders, {}) : Orders{};
  }

  void pass(Duration time) {
    for (const Time end = now + time; now < end; now += std::chrono::milliseconds{250}) {
      core.tick(now);
      settle();
    }
  }

  /// Each is on a host of its own.
  PeerId add_worker(const std::string& name, const ResourceSet& capacity = {}) {
    return core.add_worker({name, name, std::make_shared<const std::string>(name + ":1"), capacity}, now);
  }

  Time now{std::chrono::hours{1}};
  SchedulerCore core;
  PeerId client = core.add_client();
  std::uint64_t submitted = 0;
};

}  // namespace sim
