#pragma once

#include <vector>

#include "scheduler/core/graph/task_graph.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// Links nested tasks to their parents, so that cancellation can flow down, and so that children can outlive a try of
/// their parent that was lost with its worker. The links are in each task's Family record.
class Families {
 public:
  explicit Families(TaskGraph& graph) : graph_{graph} {}

  static void link(Task& parent, Task& child);
  /// Takes the child from its parent, if it has one.
  void unlink(Task& child);
  void unlink_children(Task& parent);

  /// Keeps the children that are still referenced, for the next try of a parent whose worker was lost.
  void keep_children(Task& parent);
  /// Keeps the child that has just finished if its result is cheap to keep, in case the parent's worker is lost later.
  void on_child_finished(Task& child);
  /// Adds the kept children to the orders that start the parent's next try.
  static void offer_children(const Task& parent, Orders& orders);

  /// Returns the pending children, their pending children and so on, each after its parent.
  [[nodiscard]] static std::vector<Task*> pending_descendants(const Task& task);

 private:
  void keep(Task& child);

  TaskGraph& graph_;
};

}  // namespace weft::detail::scheduler
