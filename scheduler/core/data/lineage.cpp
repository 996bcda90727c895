#include "scheduler/core/data/lineage.hpp"

#include <utility>

namespace weft::detail::scheduler {
namespace {

// The approximate size of a Task with its Extra and the allocator's overhead.
constexpr std::uint64_t record_bytes = 400;
// A large payload is in the PayloadStore, which can write it to disk, so only this share of it is charged.
constexpr std::uint64_t large_payload_divisor = 32;

std::uint64_t charge_for_payload(const Task& task) {
  const std::uint64_t size = task.payload.size();
  if (task.is_data && task.ref_count > 0) return 0;  // A backup stays for as long as its value is in use.
  return size > small_value_limit ? size / large_payload_divisor : task.payload.head.on_heap() ? size : 0;
}

}  // namespace

void Lineage::update(Task& task) {
  // A value in the checkpoint needs its lineage only if the checkpoint turns out to be damaged, so that goes first.
  if (task.in_checkpoint() && bytes_ > settings_.lineage_budget / 2) states_.set_pin_mode(task, Task::PinMode::none);
  const bool has_lineage = task.pin_mode == Task::PinMode::lineage;
  const bool dropped = task.extra && task.extra->lineage_dropped;
  std::uint64_t charge = 0;
  if (has_lineage) charge += charge_for_payload(task) + task.dependencies.size() * sizeof(TaskId);
  if (task.ref_count == 0 && task.lineage_ref_count > 0) {
    charge += record_bytes;
    if (task.value_in_scheduler() && !dropped) charge += task.payload.size();
    if (task.state == TaskState::stored && !dropped) charge += task.extra->size;
  }
  bytes_ += charge - std::exchange(task.lineage_bytes, charge);

  const bool worth_dropping = task.state == TaskState::stored && has_lineage && !task.is_data &&
                              (!task.dependencies.empty() || task.payload.size() > small_value_limit);
  if (worth_dropping && !dropped && !List<Task>::linked(task)) candidates_.push_back(task);
}

void Lineage::drop(Task& task) {
  task.extra->lineage_dropped = task.state == TaskState::stored && !task.is_data;
  if (task.extra->lineage_dropped) states_.set_pin_mode(task, Task::PinMode::none);
  graph_.queue_review(task);
}

}  // namespace weft::detail::scheduler
