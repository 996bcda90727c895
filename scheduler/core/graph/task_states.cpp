#include "scheduler/core/graph/task_states.hpp"

#include <utility>

namespace weft::detail::scheduler {

void TaskStates::set(Task& task, TaskState state) {
  if (task.state == TaskState::ready) pools_.erase(task);
  memory_.on_state_change(task, state);
  task.blocker = Task::Blocker::none;
  const bool was_pending = task.pending();
  --counts_[number(task.state)];
  ++counts_[number(state)];
  task.state = state;
  if (task.pending() == was_pending) return;
  const std::uint64_t change = was_pending ? -std::uint64_t{1} : 1;
  pending_count_ += change;
  task.function->pending += change;
  if (!task.is_root) return;
  task.function->roots_pending += change;
  task.function->roots_ended += was_pending;
}

void TaskStates::make_ready(Task& task) {
  set(task, TaskState::ready);
  memory_.on_inputs_ready(task);
  pools_.push(task);
}

void TaskStates::raise_level(Task& task, std::uint8_t level, Time urgency) {
  if (task.level > level || (task.level == level && task.urgency() == urgency)) return;
  const bool ready = task.state == TaskState::ready;
  if (ready) set(task, TaskState::waiting);
  task.level = level;
  if (level == level::critical) task.ensure_extra().urgency = urgency;
  if (ready) make_ready(task);
}

void TaskStates::set_pin_mode(Task& task, Task::PinMode mode) {
  using PinMode = Task::PinMode;
  const PinMode before = std::exchange(task.pin_mode, mode);
  if (before == mode) return;
  for (Task* dependency : task.dependencies) {
    if (mode == PinMode::values) graph_.retain(*dependency);
    if (mode == PinMode::lineage) ++dependency->lineage_ref_count;
    if (before == PinMode::values) {
      graph_.release(*dependency);
      memory_.on_input_unpinned(*dependency);
    }
    if (before == PinMode::lineage && --dependency->lineage_ref_count == 0) graph_.queue_review(*dependency);
  }
  if (mode != PinMode::none) return;
  task.dependencies.clear();
  task.input_count = 0;
  if (!task.value_in_scheduler()) task.payload = {};
}

void TaskStates::replace_arguments(Task& task, Value arguments, std::span<Task* const> contents) {
  set_pin_mode(task, Task::PinMode::none);
  task.dependencies.assign(contents.begin(), contents.end());
  task.payload = std::move(arguments);
  task.policy = with_shared_parts(task.policy, {});
  set_pin_mode(task, Task::PinMode::values);
}

void TaskStates::turn_into_data(Task& task, Value value, std::span<Task* const> contents) {
  set_pin_mode(task, Task::PinMode::none);
  task.dependencies.assign(contents.begin(), contents.end());
  task.payload = std::move(value);
  task.policy = policy_for_data(task, {});
  task.is_data = true;
  set_pin_mode(task, task.pending() ? Task::PinMode::values : Task::PinMode::lineage);
  graph_.queue_review(task);
}

}  // namespace weft::detail::scheduler
