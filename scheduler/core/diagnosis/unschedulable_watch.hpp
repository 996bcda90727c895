#pragma once

#include <optional>
#include <string>

#include "scheduler/core/graph/ready_pools.hpp"
#include "scheduler/core/peers/expected_workers.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/pass_budget.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/transitions/task_transitions.hpp"

namespace weft::detail::scheduler {

/// Times the pools whose tasks no present worker could take. It warns of them, and fails their tasks after a timeout or
/// as soon as it is certain that no capable worker will join.
class UnschedulableWatch {
 public:
  UnschedulableWatch(const CoreSettings& settings, const Time& now, PassBudget& budget, Outbox& outbox,
                     const WorkerSet& workers, const ExpectedWorkers& expected, ReadyPools& pools,
                     TaskTransitions& transitions);

  /// Call this when a pass finds that no present worker could take the pool's tasks.
  void on_unschedulable(Pool& pool);
  /// Has the next pass look at the unschedulable pools again.
  void on_expected_capacity_changed();
  /// Fails the tasks of every unschedulable pool.
  void give_up(const std::string& reason);
  void tick();

 private:
  void advance_timer(Pool& pool, Duration elapsed);
  [[nodiscard]] bool set_first_task_apart(Pool& pool);
  void fail_pool(Pool& pool, std::string reason);
  [[nodiscard]] std::string describe_shortage(const ResourceSet& needs) const;

  const CoreSettings& settings_;
  const Time& now_;
  PassBudget& budget_;
  Outbox& outbox_;
  const WorkerSet& workers_;
  const ExpectedWorkers& expected_;
  ReadyPools& pools_;
  TaskTransitions& transitions_;

  std::optional<Time> last_tick_;
};

}  // namespace weft::detail::scheduler
