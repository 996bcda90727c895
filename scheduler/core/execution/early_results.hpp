#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "scheduler/core/graph/task_graph.hpp"

namespace weft::detail::scheduler {

/// Holds back a result that arrives before those of the task's inputs, which happens when one worker pushes a result to
/// another. So a program that sees a task done also sees its inputs done, and a task whose input is cancelled fails
/// with it. The task stays assigned meanwhile, and runs again if its worker is lost. A value that contains futures is
/// not held, and no result is for much over a second.
class EarlyResults {
 public:
  EarlyResults(const Time& now, const TaskGraph& graph) : now_{now}, graph_{graph} {}

  /// Takes the result if it is early, and returns whether it did.
  [[nodiscard]] bool hold(Task& task, Result& result) {
    // The worker's next rows may release the futures inside a value, so such a value must be recorded at once.
    if (task.missing_inputs == 0 || task.state != TaskState::assigned || !result.futures.empty()) return false;
    add(task, std::move(result));
    return true;
  }
  /// Call this when a task on a worker has all of its inputs, or has failed.
  void release(const Task& task) {
    if (task.assignment.has_early_result) due_.push_back(task.id);
  }
  /// Releases the results that have waited for long, as for an input that is being computed again.
  void tick();

  [[nodiscard]] bool has_due() const { return !due_.empty(); }
  /// Takes the next released result. Returns nothing if its task has left its worker since.
  [[nodiscard]] std::optional<Result> take_due();
  [[nodiscard]] bool holds(const Task& task) const { return held_.contains(task.id); }

 private:
  struct Held {
    Result result;
    Time since;
  };

  void add(Task& task, Result result);

  const Time& now_;
  const TaskGraph& graph_;
  absl::flat_hash_map<TaskId, Held> held_;
  TaskIds due_;
};

}  // namespace weft::detail::scheduler
