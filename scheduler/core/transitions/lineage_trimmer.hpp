#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/core/data/lineage.hpp"
#include "scheduler/core/data/replica_repair.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/backlog.hpp"

namespace weft::detail::scheduler {

/// Keeps lineage within its budget. From half of the budget on, the oldest stored values get a backup or a second
/// replica, and then lose their lineage, which frees the whole history behind them. Above the whole budget, lineage is
/// dropped while the copy is still to come.
class LineageTrimmer {
 public:
  LineageTrimmer(const CoreSettings& settings, TaskGraph& graph, TaskStates& states, PayloadStore& payloads,
                 ReplicaRepair& repair, Lineage& lineage, Backlog& backlog)
      : settings_{settings},
        graph_{graph},
        states_{states},
        payloads_{payloads},
        repair_{repair},
        lineage_{lineage},
        backlog_{backlog} {}

  void trim();
  /// The tasks that the trimmer has retained until their copies exist.
  [[nodiscard]] const std::vector<Task*>& replicating() const { return replicating_; }

 private:
  void drop_unkeepable_payloads();
  [[nodiscard]] bool exceeds(std::uint64_t limit);

  const CoreSettings& settings_;
  TaskGraph& graph_;
  TaskStates& states_;
  PayloadStore& payloads_;
  ReplicaRepair& repair_;
  Lineage& lineage_;
  Backlog& backlog_;

  std::vector<Task*> replicating_;
};

}  // namespace weft::detail::scheduler
