#include "scheduler/core/data/lineage.hpp"

#include <utility>

namespace weft::detail::scheduler {
namespace {

// The approximate size of a Task with its Extra and the allocator's overhead.
constexpr std::uint64_t record_bytes = 400;

}  // namespace

void Lineage::update(Task& task) {
  // A value in the checkpoint needs its lineage only if the checkpoint turns out to be damaged, so that goes first.
  if (task.in_checkpoint() && bytes_ > settings_.lineage_budget / 2) states_.set_pin_mode(task, Task::PinMode::none);
  const bool has_lineage = task.pin_mode == Task::PinMode::lineage;
  const bool dropped = task.extra && task.extra->lineage_dropped;
  std::uint64_t charge = 0;
  if (has_lineage)
    charge += (task.payload.head.on_heap() ? task.payload.size() : 0) + task.dependencies.size() * sizeof(TaskId);
  if (task.ref_count == 0 && task.lineage_ref_count > 0) {
    charge += record_bytes;
    if (task.value_in_scheduler() && !dropped) charge += task.payload.size();
    if (task.state == TaskState::stored && !dropped) charge += task.extra->size;
  }
  bytes_ += charge - std::exchange(task.lineage_bytes, charge);

  const bool worth_dropping =
      task.state == TaskState::stored && has_lineage && (!task.dependencies.empty() || charge > small_value_limit);
  if (worth_dropping && !dropped && !List<Task>::linked(task)) candidates_.push_back(task);
}

void Lineage::drop(Task& task) {
  if (task.state == TaskState::stored) states_.set_pin_mode(task, Task::PinMode::none);
  task.extra->lineage_dropped = task.state == TaskState::stored;
  graph_.queue_review(task);
}

}  // namespace weft::detail::scheduler
