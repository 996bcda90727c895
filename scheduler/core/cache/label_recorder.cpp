#include "scheduler/core/cache/label_recorder.hpp"

namespace weft::detail::scheduler {

void LabelRecorder::start() {
  is_recording_ = true;
  graph_.tasks().for_each([this](const Task& task) { record(task); });
}

// A task that is not durable has no result to forget. It is recorded only for its label, and only once it has a durable
// descendant.
void LabelRecorder::record(const Task& task) {
  if (!task.is_durable()) return;
  record_label(task);
  const Task* child = &task;
  for (const Task* ancestor = task.parent(); ancestor != nullptr; ancestor = ancestor->parent()) {
    if (!ancestor->is_durable() && policy_of(ancestor->policy).label.empty()) continue;
    notes_.links.push_back({keys_.at(ancestor->id), keys_.at(child->id)});
    if (ancestor->is_durable()) return;  // Its own submission has recorded the rest.
    record_label(*ancestor);
    child = ancestor;
  }
}

void LabelRecorder::record_label(const Task& task) {
  const std::string& label = policy_of(task.policy).label;
  if (!label.empty()) notes_.labels.push_back({label, keys_.at(task.id)});
}

}  // namespace weft::detail::scheduler
