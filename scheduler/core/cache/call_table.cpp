#include "scheduler/core/cache/call_table.hpp"

#include <algorithm>

#include "common/base/check.hpp"

namespace weft::detail::scheduler {

using CacheRole = Task::CacheRole;

void CallTable::admit(Task& task) {
  keys_.add(task);
  const bool durable = task.policy && task.policy->durable && !task.scattered() && task.needs().cpus != 0 &&
                       !task.in_gang() && task.state == TaskState::waiting;
  if (durable) task.cache_role = CacheRole::durable;
}

void CallTable::join(Task& task) {
  task.blocker = Task::Blocker::call;
  const Key key = keys_.at(task.id);
  const auto [entry, is_new] = calls_.try_emplace(key);
  entry->second.waiters.push_back(task.id);
  if (is_new) checkpoint_requests_.lookups.push_back(key);
}

Task* CallTable::runner_for(const Task& task) const {
  return task.blocker == Task::Blocker::call ? calls_.at(keys_.at(task.id)).runner : nullptr;
}

void CallTable::on_miss(Key key) { std::ranges::reverse(calls_.at(key).waiters); }

Task* CallTable::choose_runner(Key key) {
  Call& call = calls_.at(key);
  Task* runner = call.runner = pop_waiter(call);
  if (runner == nullptr) {
    calls_.erase(key);
    return nullptr;
  }
  runner->blocker = Task::Blocker::none;
  runner->cache_role = CacheRole::runner;
  if (runner->extra) runner->extra->history.checkpoint_damaged = false;
  return runner;
}

bool CallTable::has_awaited_waiter(Key key) const {
  return std::ranges::any_of(calls_.at(key).waiters, [&](TaskId id) {
    const Task* waiter = graph_.find(id);
    return waiter != nullptr && waiter->awaited;
  });
}

bool CallTable::is_damaged(Key key) const {
  return std::ranges::any_of(calls_.at(key).waiters, [&](TaskId id) {
    const Task* waiter = graph_.find(id);
    return waiter != nullptr && waiter->history().checkpoint_damaged;
  });
}

CallTable::Call CallTable::take(Key key) {
  Call call = std::move(calls_.extract(key).mapped());
  if (call.runner != nullptr) call.runner->cache_role = CacheRole::durable;
  return call;
}

Task* CallTable::pop_waiter(Call& call) const {
  while (!call.waiters.empty()) {
    Task* task = graph_.find(call.waiters.back());
    call.waiters.pop_back();
    if (task != nullptr && task->blocker == Task::Blocker::call) return task;
  }
  return nullptr;
}

void CallTable::begin_saving(Task& runner) {
  runner.cache_role = CacheRole::saving;
  graph_.retain(runner);
}

void CallTable::end_saving(Task& runner) {
  runner.cache_role = CacheRole::durable;
  graph_.release(runner);
  const Key key = keys_.at(runner.id);
  Call& call = calls_.at(key);
  call.runner = nullptr;
  if (call.waiters.empty())
    calls_.erase(key);
  else
    checkpoint_requests_.lookups.push_back(key);
}

void CallTable::abandon(Task& runner) {
  if (std::exchange(runner.cache_role, CacheRole::durable) == CacheRole::saving) graph_.release(runner);
  const Key key = keys_.at(runner.id);
  calls_.at(key).runner = nullptr;
  abandoned_.push_back(key);
}

void CallTable::check(const Task& task) const {
  if (task.is_runner()) WEFT_CHECK(calls_.at(keys_.at(task.id)).runner == &task);
  if (task.blocker == Task::Blocker::call) WEFT_CHECK(calls_.contains(keys_.at(task.id)));
}

}  // namespace weft::detail::scheduler
