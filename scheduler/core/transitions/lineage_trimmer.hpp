#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/core/data/lineage.hpp"
#include "scheduler/core/data/replica_manager.hpp"
#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"
#include "scheduler/core/transitions/backlog.hpp"

namespace weft::detail::scheduler {

/// Keeps lineage within its budget. From half of the budget on, the oldest stored values get a second replica and then
/// lose their lineage, which frees the whole history behind them. Above the whole budget, lineage is dropped without
/// waiting for the replica.
class LineageTrimmer {
 public:
  LineageTrimmer(const CoreSettings& settings, TaskGraph& graph, ReplicaManager& replicas, Lineage& lineage,
                 Backlog& backlog)
      : settings_{settings}, graph_{graph}, replicas_{replicas}, lineage_{lineage}, backlog_{backlog} {}

  void trim();
  /// The tasks that the trimmer has retained until their second replicas exist.
  [[nodiscard]] const std::vector<Task*>& replicating() const { return replicating_; }

 private:
  [[nodiscard]] bool exceeds(std::uint64_t limit);

  const CoreSettings& settings_;
  TaskGraph& graph_;
  ReplicaManager& replicas_;
  Lineage& lineage_;
  Backlog& backlog_;

  std::vector<Task*> replicating_;
};

}  // namespace weft::detail::scheduler
