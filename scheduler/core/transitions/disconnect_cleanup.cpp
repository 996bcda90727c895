#include "scheduler/core/transitions/disconnect_cleanup.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "scheduler/core/records/gang.hpp"

namespace weft::detail::scheduler {

void DisconnectCleanup::begin(Peer& peer) {
  const bool is_client = !peer.worker;
  const bool may_have_detached = is_client && detached_.count() > 0;
  cleanups_.push_back(
      {peer.id, may_have_detached ? Cleanup::Phase::find_detached : Cleanup::Phase::release, std::move(peer.holds)});
  if (is_client && !may_have_detached) begin_cancelling(peer.id);
}

void DisconnectCleanup::begin_cancelling(PeerId client) {
  cancelling_.emplace(client,
                      make_failure(Failure::Kind::cancelled, "the task was cancelled because its client has gone."));
}

void DisconnectCleanup::continue_cleanup() {
  Cleanup& cleanup = cleanups_.front();
  mark_needed_by_detached(cleanup.to_keep);
  for (Holds& holds = cleanup.holds; !holds.empty() && budget_.take_step(); holds.erase(holds.begin()))
    graph_.drop_holds(cleanup.peer, graph_.at(holds.begin()->first), holds.begin()->second);
  if (budget_.steps_left() == 0) return;
  const TaskId first = make_task_id(cleanup.peer, 0);
  const TaskId next = std::max(cleanup.next, first);
  // A detached task always has a full record.
  const std::vector<Task*> tasks = cleanup.phase == Cleanup::Phase::find_detached
                                       ? graph_.tasks().some_from(next, budget_.steps_left())
                                       : graph_.some_from(next, budget_.steps_left());
  budget_.take_steps(tasks.size());
  cleanup.next = tasks.empty() ? first : TaskId{number(tasks.back()->id) + 1};

  if (cleanup.phase == Cleanup::Phase::find_detached) {
    for (const Task* task : tasks) {
      if (task->detached) cleanup.to_keep.push_back(task->id);
    }
    if (!tasks.empty()) return;
    cleanup.phase = Cleanup::Phase::release;
    return begin_cancelling(cleanup.peer);
  }
  for (Task* task : tasks) {
    cancel_if_client_gone(*task);
    graph_.drop_submitter_hold(*task);
  }
  if (!tasks.empty()) return;
  cancelling_.erase(cleanup.peer);
  cleanups_.pop_front();
}

void DisconnectCleanup::mark_needed_by_detached(TaskIds& to_keep) {
  const auto add = [&](std::span<Task* const> tasks) {
    for (const Task* task : tasks) to_keep.push_back(task->id);
  };
  while (!to_keep.empty() && budget_.take_step()) {
    Task* task = graph_.find(to_keep.back());
    to_keep.pop_back();
    if (task == nullptr || task->needed_by_detached) continue;
    task->needed_by_detached = true;
    add(task->dependencies);
    if (task->extra) add(task->extra->pinned_contents);
    // The members of a gang are reached through the leader, so that the list of members is visited only once.
    if (const Gang* gang = task->gang())
      add(std::span{gang->members}.first(task == &gang->leader() ? gang->members.size() : 1));
  }
}

bool DisconnectCleanup::cancel_if_client_gone(Task& task) {
  const auto client = cancelling_.find(origin_of(task.id));
  if (client == cancelling_.end() || task.needed_by_detached || task.is_actor()) return false;
  transitions_.cancel(task, client->second);
  return true;
}

}  // namespace weft::detail::scheduler
