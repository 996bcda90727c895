#include "scheduler/core/shared_state/taken_items.hpp"

#include <fmt/core.h>

#include <utility>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {

void TakenItems::add(Task& task, const Primitive& queue) {
  Entry& entry = entries_[task.id];
  if (!task.has_taken_items) entry.first_queue = queue.name;
  ++entry.count;
  entry.has_other_queues |= entry.first_queue != queue.name;
  task.has_taken_items = true;
}

void TakenItems::give_back(Task& task) {
  if (task.has_taken_items && --entries_.at(task.id).count == 0) take(task);
}

// The child keeps its entry, since it must still never be computed again.
void TakenItems::pass_to_parent(const Task& child) {
  Task* parent = child.family ? child.family->parent : nullptr;
  if (!child.has_taken_items || child.pending() || parent == nullptr || entries_.at(child.id).count == 0) return;
  Entry& to = entries_[parent->id];
  Entry& from = entries_.at(child.id);
  if (!parent->has_taken_items) to.first_queue = from.first_queue;
  to.count += std::exchange(from.count, 0);
  to.has_other_queues |= from.has_other_queues || to.first_queue != from.first_queue;
  parent->has_taken_items = true;
}

void TakenItems::take_over_from_children(const Task& parent, bool only_lost) {
  if (!parent.family || entries_.empty()) return;
  for (const Family& child : parent.family->children) {
    const bool is_lost = !child.task->has_outcome() && !child.task->is_data;
    if (is_lost || !only_lost) pass_to_parent(*child.task);
  }
}

std::string TakenItems::take(Task& task) {
  task.has_taken_items = false;
  const Entry entry = std::move(entries_.extract(task.id).mapped());
  return fmt::format("{} from {}{}", counted(entry.count, "item"),
                     describe_primitive(PrimitiveKind::queue, entry.first_queue),
                     entry.has_other_queues ? " and others" : "");
}

}  // namespace weft::detail::scheduler
