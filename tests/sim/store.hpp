#pragma once

#include <map>

#include "scheduler/core/scheduler_core.hpp"
#include "tests/sim/script.hpp"

namespace sim {

class Cluster;

/// A simulated checkpoint store, which answers requests after a delay. One store may serve several runs.
class Store {
 public:
  /// Schedules the requests as an event of the cluster, which then gives the answers to the core.
  void take(scheduler::CheckpointRequests requests, Cluster& cluster, scheduler::SchedulerCore& core);
  /// Drops a third of the results, as if the run had been killed earlier.
  void forget_some(Random& random);

  std::uint64_t runs = 0;  ///< The clusters that have used the store.
  bool faulty = false;     ///< If set, a tenth of the saves and of the loads fail.
  std::size_t failed_loads = 0;

 private:
  void answer(scheduler::CheckpointRequests& requests, Random& random, scheduler::SchedulerCore& core);

  std::map<scheduler::Key, Value> values_;
  Time busy_until_{};
};

}  // namespace sim
