#include "scheduler/core/shared_state/taken_items.hpp"

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace weft::detail::scheduler {

void TakenItems::add(Task& task, const Primitive& queue) {
  Entry& entry = entries_[task.id];
  if (entry.count++ == 0) entry.first_queue = queue.name;
  entry.has_other_queues |= entry.first_queue != queue.name;
  task.has_taken_items = true;
}

void TakenItems::give_back(Task& task) {
  if (task.has_taken_items && --entries_.at(task.id).count == 0) take(task);
}

std::string TakenItems::take(Task& task) {
  task.has_taken_items = false;
  const Entry entry = std::move(entries_.extract(task.id).mapped());
  return fmt::format("{} from {}{}", counted(entry.count, "item"),
                     describe_primitive(PrimitiveKind::queue, entry.first_queue),
                     entry.has_other_queues ? " and others" : "");
}

}  // namespace weft::detail::scheduler
