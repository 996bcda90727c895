#pragma once

#include <deque>
#include <functional>
#include <map>

#include "scheduler/core/scheduler_core.hpp"
#include "tests/sim/script.hpp"

namespace sim {

class Cluster;

/// A checkpoint store that works through its orders late, and sometimes loses a large value. It may serve several runs.
class Store {
 public:
  /// The answers go to the core through the cluster's events.
  void take(ArchiveOrders orders, Cluster& cluster, SchedulerCore& core);
  /// As if the run had been killed earlier.
  void forget_some(Random& random);

  bool faulty = false;
  std::size_t failed_loads = 0;

 private:
  void carry_out(ArchiveOrders& orders, Random& random, SchedulerCore& core);

  std::map<Key, Value> values_;
  Time busy_until_{};
};

}  // namespace sim
