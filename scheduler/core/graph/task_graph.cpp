#include "scheduler/core/graph/task_graph.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::scheduler {

TaskGraph::~TaskGraph() {
  tasks_.for_each([this](Task& task) { slab_.destroy(task); });
}

Task& TaskGraph::create(TaskId id, FunctionId function_id) { return make_record(id, function(function_id)); }

Task& TaskGraph::make_record(TaskId id, FunctionRecord& function) const {
  Task& task = slab_.make();
  task.id = id;
  task.function = &function;
  task.held_by_submitter = true;
  task.ref_count = 1;
  tasks_.insert(id, &task);
  return task;
}

void TaskGraph::destroy(Task& task) {
  tasks_.erase(task.id);
  slab_.destroy(task);
}

void TaskGraph::compact(Task& task) {
  const bool has_only_its_holder = task.held_by_submitter && task.ref_count == 1 && task.lineage_ref_count == 0 &&
                                   task.missing_inputs == 0 && !task.review_queued && !task.extra && !task.family;
  const bool is_plain_result = task.state == TaskState::done && task.payload.blocks.empty() && task.is_root &&
                               !task.is_data && !task.in_gang() && !task.is_durable() && !task.in_payload_store &&
                               task.lineage_bytes == 0 && !task.has_taken_items;
  if (has_only_its_holder && is_plain_result && compact_.add(task.id, *task.function, task.payload.head)) destroy(task);
}

Task* TaskGraph::expand(TaskId id) const {
  std::optional<CompactResults::Entry> entry = compact_.take(id);
  if (!entry) return nullptr;
  Task& task = make_record(id, *entry->function);
  task.state = TaskState::done;
  task.is_root = true;
  task.payload.head = std::move(entry->value);
  return &task;
}

std::vector<Task*> TaskGraph::some_from(TaskId first, std::size_t limit) const {
  for (const TaskId id : compact_.some_from(first, limit)) (void)expand(id);
  return tasks_.some_from(first, limit);
}

FunctionRecord& TaskGraph::function(FunctionId id) {
  if (last_function_ == nullptr || last_function_->id != id)
    last_function_ = &functions_.try_emplace(id, FunctionRecord{id}).first->second;
  return *last_function_;
}

void TaskGraph::add_hold(Peer& peer, Task& task) {
  if (peer.holds[task.id]++ == 0) task.ensure_extra().holders.push_back(peer.id);
  retain(task);
}

void TaskGraph::drop_hold(Peer& peer, Task& task) {
  if (origin_of(task.id) == peer.id && task.held_by_submitter) return drop_submitter_hold(task);
  const auto found = peer.holds.find(task.id);
  if (found == peer.holds.end()) return;
  if (--found->second == 0) {
    peer.holds.erase(found);
    std::erase(task.extra->holders, peer.id);
  }
  release(task);
}

void TaskGraph::drop_submitter_hold(Task& task) {
  if (!task.held_by_submitter) return;
  task.held_by_submitter = false;
  release(task);
}

void TaskGraph::drop_holds(PeerId peer, Task& task, std::uint32_t count) {
  std::erase(task.extra->holders, peer);
  for (; count > 0; --count) release(task);
}

void TaskGraph::pin_contents(Task& task, TaskIds futures) {
  if (futures.empty() && !task.extra) return;
  Task::Extra& extra = task.ensure_extra();
  for (const TaskId id : futures) {
    Task* contained = find(id);
    if (contained != nullptr && contained != &task) retain(*extra.pinned_contents.emplace_back(contained));
  }
  extra.contained_futures = std::move(futures);
  extra.size = 0;
}

void TaskGraph::unpin_contents(Task& task) {
  if (!task.extra) return;
  for (Task* contained : std::exchange(task.extra->pinned_contents, {})) release(*contained);
}

}  // namespace weft::detail::scheduler
