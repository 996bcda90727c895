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
  const TaskState before = std::exchange(task.state, state);
  if (task.already_counted && task.is_actor()) {
    saved_actor_count_ += state == TaskState::waiting;
    saved_actor_count_ -= before == TaskState::waiting;
  } else if (task.pending() != was_pending) {
    count_pending(task, !was_pending);
  }
}

void TaskStates::count_as_finished(Task& actor) {
  count_pending(actor, false);
  ++actor.function->finished;
  actor.already_counted = true;
  actor.is_root = false;  // Its end is no part of a run's progress.
}

void TaskStates::count_pending(const Task& task, bool is_pending) {
  const std::uint64_t change = is_pending ? 1 : -std::uint64_t{1};
  pending_count_ += change;
  task.function->pending += change;
  if (!task.is_root) return;
  task.function->roots_pending += change;
  task.function->roots_ended += !is_pending;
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
