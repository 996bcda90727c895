#include "scheduler/core/execution/priority_inheritance.hpp"

#include "scheduler/core/records/gang.hpp"

namespace weft::detail::scheduler {

void PriorityInheritance::continue_raising() {
  while (!to_raise_.empty() && budget_.take_step()) {
    Task* task = graph_.find(to_raise_.back());
    to_raise_.pop_back();
    if (task == nullptr || task->awaited || !task->pending()) continue;
    task->awaited = true;
    for (const Task* input : task->inputs()) to_raise_.push_back(input->id);
    if (const Task* runner = calls_.runner_for(*task)) to_raise_.push_back(runner->id);
    // The members of a gang are reached through the leader, so that the list of members is visited only once.
    if (const Gang* gang = task->gang(); gang != nullptr && task == &gang->leader()) {
      for (const Task* member : gang->members) to_raise_.push_back(member->id);
    } else if (gang != nullptr) {
      to_raise_.push_back(gang->leader().id);
    }
    states_.raise_level(*task, level::nested);
  }
}

}  // namespace weft::detail::scheduler
