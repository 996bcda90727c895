#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/settings.hpp"

namespace weft::detail::scheduler {

/// A task that is expected to take this long is worth ordering, and worth not queueing behind.
inline constexpr Duration min_long_task = std::chrono::milliseconds{10};

/// Puts the critical path first. A task's *rank* is the expected time from its start to the end of its last dependent.
/// A task whose rank is a good part of the time that all remaining work will take becomes critical, and critical tasks
/// start in order of rank. The others keep the depth-first order, which frees memory and gives first results sooner.
///
/// A task overtakes only those that were submitted less than its rank before it, so none is overtaken for ever.
class CriticalPath {
 public:
  CriticalPath(const CoreSettings& settings, const Time& now, const WorkerSet& workers, const TaskGraph& graph,
               const ReadyPools& pools, TaskStates& states)
      : settings_{settings}, now_{now}, workers_{workers}, graph_{graph}, pools_{pools}, states_{states} {}

  /// Ranks the pending tasks again, if that is due. It takes about a hundredth of the scheduler's time at most.
  void update() {
    if (now_ >= next_update_ && states_.count(TaskState::ready) > 1) rank_tasks();
  }

 private:
  struct Node {
    Task* task;
    Time first_seen;
    Duration rank;
  };

  void rank_tasks();
  [[nodiscard]] bool has_long_tasks() const;
  [[nodiscard]] std::vector<Node> pending_tasks();
  [[nodiscard]] static double compute_ranks(std::vector<Node>& nodes);
  [[nodiscard]] bool may_reorder(const Task& task) const;

  const CoreSettings& settings_;
  const Time& now_;
  const WorkerSet& workers_;
  const TaskGraph& graph_;
  const ReadyPools& pools_;
  TaskStates& states_;

  absl::flat_hash_map<TaskId, Time> first_seen_;  // Stands for the time at which each pending task was submitted.
  Time next_update_{};
};

}  // namespace weft::detail::scheduler
