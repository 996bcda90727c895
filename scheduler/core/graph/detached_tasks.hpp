#pragma once

#include <cstdint>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/setup_registry.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Keeps the tasks that were given to fire_and_forget alive until they end, and warns of those that fail.
class DetachedTasks {
 public:
  DetachedTasks(const Time& now, Outbox& outbox, SetupRegistry& setups, TaskGraph& graph)
      : now_{now}, outbox_{outbox}, setups_{setups}, graph_{graph} {}

  void detach(Task& task);
  /// Call this when a detached task ends. `failure` is null if the task succeeded.
  void on_ended(Task& task, const Failure* failure);
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  const Time& now_;
  Outbox& outbox_;
  SetupRegistry& setups_;
  TaskGraph& graph_;

  std::uint64_t count_ = 0;
  Time next_warning_{};
};

}  // namespace weft::detail::scheduler
