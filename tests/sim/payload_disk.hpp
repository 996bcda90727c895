#pragma once

#include <vector>

#include "scheduler/core/scheduler_core.hpp"
#include "tests/sim/script.hpp"

namespace sim {

class Cluster;

/// The scheduler's simulated disk, which writes after a delay.
class PayloadDisk {
 public:
  void write(std::vector<SpillItem> batch, Cluster& cluster, scheduler::SchedulerCore& core);
  /// Reads the spilled arguments in the orders.
  void read(Orders& orders);

  bool faulty = false;  ///< If set, a third of the writes fail.
  std::size_t failed_writes = 0;
  std::size_t reads = 0;
};

}  // namespace sim
