#include "scheduler/core/execution/needed_tasks.hpp"

#include "scheduler/core/records/gang.hpp"

namespace weft::detail::scheduler {

void NeededTasks::need(Task& task) {
  if (task.needed || task.has_outcome()) return;
  task.needed = true;
  follow(task);
}

void NeededTasks::on_sent(const Task& task, Orders& orders) {
  ready_.erase(task.id);
  orders.needs.push_back(task.id);
}

void NeededTasks::continue_following() {
  while (!to_follow_.empty() && budget_.take_step()) {
    const Task* task = graph_.find(to_follow_.back());
    to_follow_.pop_back();
    if (task == nullptr) continue;
    if (task->state == TaskState::assigned) {
      // The worker follows the inputs of its own tasks.
      if (!task->assignment.started) outbox_.to(*task->worker()).needs.push_back(task->id);
    } else if (task->state == TaskState::ready) {
      if (ready_.insert(task->id).second) budget_.request_pass();
    } else if (Task* runner = calls_.runner_for(*task)) {
      need(*runner);
    } else if (task->blocker == Task::Blocker::gang) {
      for (Task* member : task->gang()->members) need(*member);
    } else if (task->state == TaskState::waiting) {
      // Inputs mostly end in order, so this is where the first missing one tends to be.
      need_first_missing(task->inputs(), task->input_count - std::min(task->missing_inputs, task->input_count));
    }
  }
}

void NeededTasks::need_first_missing(std::span<Task* const> tasks, std::size_t start) {
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    Task& input = *tasks[(start + i) % tasks.size()];
    if (!input.has_outcome()) return need(input);
  }
}

Task* NeededTasks::next_ready() {
  while (!ready_.empty()) {
    auto next = ready_.upper_bound(last_ready_);
    if (next == ready_.end()) next = ready_.begin();
    last_ready_ = *next;
    Task* task = graph_.find(*next);
    if (task != nullptr && task->state == TaskState::ready) return task;
    ready_.erase(next);
  }
  return nullptr;
}

}  // namespace weft::detail::scheduler
