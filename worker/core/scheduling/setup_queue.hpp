#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "common/protocol/failure.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// The setups that one worker has been sent, and the tasks that wait for them. Setups run one at a time, in the order
/// of their arrival, since they change state that all of the worker's tasks share.
class SetupQueue {
 public:
  /// Whether a task may start. It may if neither field is set.
  struct Verdict {
    bool must_wait = false;
    FailurePtr failure{};  ///< Set if the task can never start on this worker.
  };

  void add(TaskId setup);
  /// `failure` is null if the setup has succeeded.
  void finish(TaskId setup, const FailurePtr& failure);
  [[nodiscard]] Verdict check(const LocalTask& task) const;

  /// The tasks that were told to wait. They are to be checked again whenever a setup finishes.
  [[nodiscard]] List<LocalTask>& waiting() { return waiting_; }
  [[nodiscard]] const List<LocalTask>& waiting() const { return waiting_; }

 private:
  std::deque<TaskId> unfinished_;
  absl::flat_hash_map<TaskId, FailurePtr> outcomes_;
  List<LocalTask> waiting_;
};

}  // namespace weft::detail::worker
