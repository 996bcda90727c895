// The part of SchedulerCore that ties children to parents: cancellation flows down, and children outlive a lost try.

#include <fmt/core.h>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// A parent that calls its children one after another drops each result. This many are kept for its next try.
constexpr std::uint32_t max_kept_results = 4096;

FailurePtr cancelled_with(const Task& ancestor) {
  return make_failure(Failure::Kind::cancelled,
                      fmt::format("the task was cancelled because its ancestor, {}, was stopped.", ancestor.label()));
}

}  // namespace

void SchedulerCore::adopt(Peer& sender, Task& child, const TaskSpec& spec) {
  child.kin().path = spec.path;
  Task* parent = task_on(sender, spec.parent);
  if (parent == nullptr || parent == &child) return;
  if (parent->state == State::failed) {
    if (!child.counted) fail(child, cancelled_with(*parent));
    return;
  }
  child.family->parent = parent;
  parent->kin().children.push_back(*child.family);
}

void SchedulerCore::keep_child(Task& child) {
  // The next try would find only some of a gang's members, and submit the rest in vain.
  if (!child.in_gang() && !std::exchange(child.family->kept, true)) need(child);
}

void SchedulerCore::keep_children(Task& parent) {
  if (!parent.family) return;
  for (const Family& child : parent.family->children) {
    if (child.task->needed_by > 0) keep_child(*child.task);
  }
}

void SchedulerCore::keep_result_for_parent(Task& child) {
  if (child.family->parent == nullptr) return;
  Family& parent = *child.family->parent->family;
  parent.child_finished = true;
  const bool cheap = child.state == State::done && !child.archived && (!child.extra || child.extra->pins.empty());
  if (!cheap || child.family->kept || parent.kept_results == max_kept_results) return;
  ++parent.kept_results;
  keep_child(child);
}

void SchedulerCore::offer_children(const Task& parent, Orders& orders) {
  for (const Family& child : parent.family->children) {
    const Task& task = *child.task;
    // These two came from the lost try itself, and a new child may fare better.
    const bool spoiled = task.state == State::failed && (task.extra->failure->kind == Failure::Kind::cancelled ||
                                                         task.extra->failure->kind == Failure::Kind::data_lost);
    if (child.kept && !spoiled) orders.children.push_back({parent.id, child.path, task.id});
  }
}

void SchedulerCore::leave_parent(Task& child) {
  if (!child.family || child.family->parent == nullptr) return;
  std::exchange(child.family->parent, nullptr)->family->children.erase(*child.family);
  if (std::exchange(child.family->kept, false)) unneed(child);
}

void SchedulerCore::disown_children(Task& parent) {
  if (!parent.family) return;
  while (const Family* child = parent.family->children.front()) leave_parent(*child->task);
  parent.family->kept_results = 0;
}

void SchedulerCore::cancel(Task& task, const FailurePtr& failure) {
  if (!task.pending()) return;
  // Its own failure comes first, or that of a child which it takes as input or waits for could get there before.
  const std::vector<Task*> descendants = pending_descendants(task);
  fail(task, failure);
  fail_all(descendants, task);
}

void SchedulerCore::cancel_descendants(Task& task) { fail_all(pending_descendants(task), task); }

std::vector<Task*> SchedulerCore::pending_descendants(const Task& task) {
  std::vector<Task*> found;
  const auto add_children = [&](const Task& parent) {
    if (!parent.family) return;
    for (const Family& child : parent.family->children) {
      if (child.task->pending()) found.push_back(child.task);
    }
  };
  add_children(task);
  for (std::size_t i = 0; i < found.size(); ++i) add_children(*found[i]);
  return found;
}

void SchedulerCore::fail_all(const std::vector<Task*>& descendants, const Task& ancestor) {
  if (descendants.empty()) return;
  const FailurePtr failure = cancelled_with(ancestor);
  for (Task* task : descendants) fail(*task, failure);
}

}  // namespace weft::detail
