// The part of SchedulerCore for events whose consequences can reach any number of tasks. Each pass takes only so many
// steps, and leaves the rest to the next, so that a cancelled graph of millions stops no heartbeat.

#include <algorithm>

#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {

bool SchedulerCore::take_step() {
  if (steps_left_ == 0) return false;
  --steps_left_;
  return true;
}

bool SchedulerCore::has_backlog() const {
  return !to_review_.empty() || !unsettled_.empty() || !to_urge_.empty() || !departures_.empty();
}

// Tasks are forgotten only here, at the end of an event, so pointers to them stay good while it is handled.
void SchedulerCore::catch_up() {
  while (steps_left_ > 0) {
    if (!to_review_.empty()) {
      --steps_left_;
      Task& task = *to_review_.back();
      to_review_.pop_back();
      task.under_review = false;
      review(task);
    } else if (!unsettled_.empty()) {
      Unsettled rest = std::move(unsettled_.back());
      unsettled_.pop_back();
      std::vector<Task*> doomed;
      settle(rest.dependents, rest.next, rest.failure, doomed);
      fail_each(std::move(doomed), rest.failure);
    } else if (!to_urge_.empty()) {
      urge_some();
    } else if (!departures_.empty()) {
      if (clear_up(departures_.front())) departures_.pop_front();
    } else {
      return;
    }
  }
}

// An input of these has a value or, with `failure`, never will. Those that must fail too are added to `doomed`.
void SchedulerCore::settle(Task::Dependents& dependents, std::size_t next, const FailurePtr& failure,
                           std::vector<Task*>& doomed) {
  for (; next < dependents.size() && take_step(); ++next) {
    Task* dependent = tasks_.find(dependents[next]);
    if (dependent == nullptr) continue;
    --dependent->missing;
    if (dependent->is_race()) {
      if (dependent->state == State::waiting && dependent->gate == Task::Gate::none) evaluate(*dependent);
    } else if (failure && dependent->pending()) {
      doomed.push_back(dependent);
    } else if (dependent->missing == 0 && dependent->state == State::waiting) {
      evaluate(*dependent);
    } else if (dependent->missing == 0 && dependent->state == State::assigned) {
      begin_reading(*dependent);
    }
  }
  if (next == dependents.size()) return dependents.clear();
  unsettled_.push_back({std::move(dependents), next, failure});
  dependents.clear();  // NOLINT(bugprone-use-after-move): a moved inlined vector may keep its elements.
}

// A running task waits for this one, so it and what it needs go even to workers that start no new roots.
void SchedulerCore::urge(Task& task) {
  to_urge_.push_back(task.id);
  urge_some();
}

void SchedulerCore::urge_some() {
  while (!to_urge_.empty() && take_step()) {
    Task* next = tasks_.find(to_urge_.back());
    to_urge_.pop_back();
    if (next == nullptr || next->urged || !next->pending()) continue;
    next->urged = true;
    for (const Task* input : next->inputs()) to_urge_.push_back(input->id);
    if (const Task* runner = runner_for(*next)) to_urge_.push_back(runner->id);
    if (const Gathering* gang = next->gang(); gang != nullptr && next == gang->members.front()) {
      for (const Task* member : gang->members) to_urge_.push_back(member->id);
    } else if (gang != nullptr) {
      to_urge_.push_back(gang->members.front()->id);
    }
    raise_level(*next, level::nested);
  }
}

// Lets go of some of the tasks that a peer had submitted. True if that was the last of them.
bool SchedulerCore::clear_up(Departure& departure) {
  spare_some(departure.to_spare);
  if (steps_left_ == 0) return false;
  const TaskId first = make_task_id(departure.peer, 0);
  const std::vector<Task*> tasks = tasks_.some_from(std::max(departure.next, first), steps_left_);
  steps_left_ -= tasks.size();
  departure.next = tasks.empty() ? first : TaskId{number(tasks.back()->id) + 1};
  if (tasks.empty() && std::exchange(departure.seeks_fired, false)) {
    abandoners_.emplace(departure.peer, departure.failure);
    return false;
  }
  if (tasks.empty()) abandoners_.erase(departure.peer);

  for (Task* task : tasks) {
    if (departure.seeks_fired) {
      if (task->fired) departure.to_spare.push_back(task->id);
      continue;
    }
    (void)cancel_if_abandoned(*task);
    if (task->held_by_submitter) unneed(*task);
    task->held_by_submitter = false;
  }
  return tasks.empty();
}

// Marks these, and all that they cannot do without.
void SchedulerCore::spare_some(TaskIds& needed) {
  const auto add = [&](std::span<Task* const> tasks) {
    for (const Task* task : tasks) needed.push_back(task->id);
  };
  while (!needed.empty() && take_step()) {
    Task* next = tasks_.find(needed.back());
    needed.pop_back();
    if (next == nullptr || next->spared) continue;
    next->spared = true;
    add(next->links);
    if (next->extra) add(next->extra->pins);
    if (const Gathering* gang = next->gang())
      add(std::span{gang->members}.first(next == gang->members.front() ? gang->members.size() : 1));
  }
}

bool SchedulerCore::cancel_if_abandoned(Task& task) {
  const auto client = abandoners_.find(origin_of(task.id));
  if (client == abandoners_.end() || task.spared) return false;
  cancel(task, client->second);
  return true;
}

}  // namespace weft::detail
