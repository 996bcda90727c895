#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>

#include "common/protocol/failure.hpp"
#include "common/protocol/task_policy.hpp"

namespace weft::detail {

/// The setups that one worker has been sent. They run one at a time, in the order of their arrival, since they change
/// what all of the worker's tasks share.
class SetupQueue {
 public:
  struct Verdict {
    bool must_wait = false;
    FailurePtr failure{};  ///< It can never start here.
  };

  void add(TaskId setup);
  /// `failure` is null if it has succeeded.
  void end(TaskId setup, const FailurePtr& failure);

  [[nodiscard]] bool is_busy() const { return !unfinished_.empty(); }
  /// Whether a task or setup with these rules may start.
  [[nodiscard]] Verdict check(TaskId id, const TaskPolicy& policy) const;

 private:
  std::deque<TaskId> unfinished_;
  absl::flat_hash_map<TaskId, FailurePtr> outcomes_;
};

}  // namespace weft::detail
