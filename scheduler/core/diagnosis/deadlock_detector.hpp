#pragma once

#include <string>
#include <vector>

#include "scheduler/core/cache/call_table.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/wait_table.hpp"
#include "scheduler/core/peers/expected_workers.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/shared_state/actor_table.hpp"
#include "scheduler/core/shared_state/primitive_table.hpp"

namespace weft::detail::scheduler {

/// A cycle of tasks that wait for each other.
struct Deadlock {
  Task* victim;  ///< Failing this task lets the others continue.
  std::string message;
  WorkerState* lender = nullptr;  ///< If set, the cycle ends without a failure once the victim borrows this GPU.
};

/// Finds tasks that wait for each other through futures, inputs, gangs, equal calls, actors, locks, or resources that
/// waiting tasks have reserved. Each search follows a bounded share of the reported waits. If one wait alone leads
/// further than that, a full search follows a while later.
class DeadlockDetector {
 public:
  DeadlockDetector(const CoreSettings& settings, const Time& now, const WorkerSet& workers,
                   const ExpectedWorkers& expected, const TaskGraph& graph, const WaitTable& waits,
                   const CallTable& calls, const ActorTable& actors, const PrimitiveTable& primitives);

  /// Call this once in each tick. The caller cancels the victims, or lends them a GPU.
  [[nodiscard]] std::vector<Deadlock> search();

 private:
  class Analysis;

  const CoreSettings& settings_;
  const Time& now_;
  const WorkerSet& workers_;
  const ExpectedWorkers& expected_;
  const TaskGraph& graph_;
  const WaitTable& waits_;
  const CallTable& calls_;
  const ActorTable& actors_;
  const PrimitiveTable& primitives_;

  TaskId next_wait_{};  ///< The task at whose wait the next bounded search begins.
  Time next_full_search_ = never;
  Duration full_search_pause_{};  ///< Grows with the cost of the last full search.
};

}  // namespace weft::detail::scheduler
