#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>

#include "scheduler/core/shared_state/primitive.hpp"

namespace weft::detail::scheduler {

/// Counts the items that the present try of each task has taken from queues. Another try would not find them, so the
/// loss of that try must not pass in silence. A child's items become its parent's once the parent's next try would not
/// find the child's result. It is the only writer of Task::has_taken_items.
class TakenItems {
 public:
  void add(Task& task, const Primitive& queue);
  /// The task has never seen one of its items, which is back in its queue.
  void give_back(Task& task);
  /// Makes the items of a task that has ended its parent's, if it still has one.
  void pass_to_parent(const Task& child);
  /// The same for each child that has ended or, with `only_lost`, for those whose result is lost.
  void take_over_from_children(const Task& parent, bool only_lost = false);
  /// Forgets the task's items, and returns a text such as "2 items from queue 'a'".
  std::string take(Task& task);

 private:
  struct Entry {
    std::uint64_t count = 0;
    std::string first_queue;
    bool has_other_queues = false;
  };

  absl::flat_hash_map<TaskId, Entry> entries_;
};

}  // namespace weft::detail::scheduler
