#pragma once

#include <cstdint>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/graph/task_states.hpp"
#include "scheduler/core/records/settings.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Accounts for lineage: the arguments and dependencies that a finished task keeps so that its value can be recomputed.
/// The budget is charged with everything that would be freed if no lineage were kept. LineageTrimmer enforces it.
class Lineage {
 public:
  Lineage(const CoreSettings& settings, TaskGraph& graph, TaskStates& states)
      : settings_{settings}, graph_{graph}, states_{states} {}

  /// Brings the task's charge up to date. Call this at the end of each review.
  void update(Task& task);
  /// Call this when the task's value is on no worker any more.
  void on_replicas_dropped(Task& task) {
    if (List<Task>::linked(task)) candidates_.erase(task);
  }
  /// Call this before the task is destroyed.
  void remove(const Task& task) { bytes_ -= task.lineage_bytes; }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] bool has_candidates() const { return !candidates_.empty(); }
  /// Takes the oldest stored task whose lineage is worth dropping. There must be one.
  [[nodiscard]] Task& pop_candidate() { return *candidates_.pop_front(); }
  /// Drops the lineage of a candidate, unless its value has left the workers or been backed up since it was taken.
  void drop(Task& task);

 private:
  const CoreSettings& settings_;
  TaskGraph& graph_;
  TaskStates& states_;

  std::uint64_t bytes_ = 0;
  List<Task> candidates_;
};

}  // namespace weft::detail::scheduler
