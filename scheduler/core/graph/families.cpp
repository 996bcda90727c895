#include "scheduler/core/graph/families.hpp"

#include <utility>

namespace weft::detail::scheduler {
namespace {

// A parent that calls its children one after another drops each result. This many are kept for the parent's next try.
constexpr std::uint32_t max_kept_results = 4096;

}  // namespace

void Families::link(Task& parent, Task& child) {
  child.ensure_family().parent = &parent;
  child.family->was_in_gang = child.in_gang();
  parent.ensure_family().children.push_back(*child.family);
}

void Families::unlink(Task& child) {
  if (!child.family || child.family->parent == nullptr) return;
  std::exchange(child.family->parent, nullptr)->family->children.erase(*child.family);
  if (std::exchange(child.family->kept, false)) graph_.release(child);
}

void Families::unlink_children(Task& parent) {
  if (!parent.family) return;
  while (const Family* child = parent.family->children.front()) unlink(*child->task);
  parent.family->kept_results = 0;
}

void Families::keep(Task& child) {
  // A member of a gang is never kept: the next try would find only some members, and submit the others in vain.
  if (!child.family->was_in_gang && !std::exchange(child.family->kept, true)) graph_.retain(child);
}

void Families::keep_children(Task& parent) {
  if (!parent.family) return;
  for (const Family& child : parent.family->children) {
    if (child.task->ref_count > 0) keep(*child.task);
  }
}

void Families::on_child_finished(Task& child) {
  if (child.family->parent == nullptr) return;
  Family& parent = *child.family->parent->family;
  parent.child_finished = true;
  const bool cheap = child.state == TaskState::done && (!child.extra || child.extra->pinned_contents.empty());
  if (!cheap || child.family->kept || parent.kept_results == max_kept_results) return;
  ++parent.kept_results;
  keep(child);
}

void Families::offer_children(const Task& parent, Orders& orders) {
  for (const Family& child : parent.family->children) {
    const Task& task = *child.task;
    // The loss of the parent's try causes these two kinds of failure, so a new child may well succeed.
    const bool failed_with_try =
        task.state == TaskState::failed && (task.extra->failure->kind == Failure::Kind::cancelled ||
                                            task.extra->failure->kind == Failure::Kind::data_lost);
    if (child.kept && !failed_with_try) orders.children.push_back({parent.id, child.path, task.id});
  }
}

std::vector<Task*> Families::pending_descendants(const Task& task) {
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

}  // namespace weft::detail::scheduler
