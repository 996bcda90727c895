// The part of SchedulerCore that looks durable tasks up before they run, runs only one of equal calls, and gets results
// to the checkpoint store.

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "common/base/hash.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail {
namespace {

// Large results pass through the scheduler's memory on their way to the store.
constexpr std::uint64_t max_saving_bytes = std::uint64_t{128} << 20;
constexpr std::size_t max_saves_under_way = 256;

// Keys are stored, so what goes into one, and how, is part of the checkpoint's format.
Key chain(Key before, Key more) {
  const std::array words{before.high, before.low, more.high, more.low};
  const XXH128_hash_t hash = XXH3_128bits(words.data(), sizeof words);
  return {hash.high64, hash.low64};
}

Key chain(Key before, const Bytes& bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return chain(before, {hash.high64, hash.low64});
}

}  // namespace

void SchedulerCore::set_build(std::string_view build) { build_salt_ = hash_bytes(build); }

// A setup's arguments may change a result as much as the task's own do.
Key SchedulerCore::key_of_call(FunctionId function, const Value& arguments, const TaskPolicyPtr& policy) const {
  Key key = chain({number(function), (number(function) & lambda_bit) != 0 ? build_salt_ : 0}, arguments.head);
  for (const Bytes& block : arguments.blocks) key = chain(key, block);
  if (!policy || policy->setup == TaskId::none) return key;
  const SetupRegistry::Setup* setup = setups_.find(policy->setup);
  return chain(key, setup != nullptr ? setup->key : Key{0, number(policy->setup)});
}

// Every task has one, since any may become the input of a durable one.
void SchedulerCore::make_key(Task& task) {
  Key key = key_of_call(task.function->id, task.bytes, task.policy);
  for (const Task* link : task.links) key = chain(key, keys_.at(link->id));
  keys_.emplace(task.id, key);
  task.durable = task.policy && task.policy->durable && !task.scattered() && task.needs().cpus != 0 &&
                 !task.in_gang() && task.state == State::waiting;
}

// A member's result follows from everybody's arguments.
void SchedulerCore::mix_keys(const std::vector<Task*>& members) {
  Key all;
  for (const Task* member : members) all = chain(all, keys_.at(member->id));
  std::uint64_t rank = 0;
  for (const Task* member : members) keys_.at(member->id) = chain(all, Key{0, rank++});
}

void SchedulerCore::join_call(Task& task) {
  task.gate = Task::Gate::call;
  const Key key = keys_.at(task.id);
  const auto [entry, is_new] = calls_.try_emplace(key);
  entry->second.waiting.push_back(task.id);
  if (is_new) archive_orders_.lookups.push_back(key);
  if (task.urged && entry->second.runner != nullptr) urge(*entry->second.runner);
}

Task* SchedulerCore::runner_for(const Task& task) const {
  return task.gate == Task::Gate::call ? calls_.at(keys_.at(task.id)).runner : nullptr;
}

Task* SchedulerCore::next_at_gate(Call& call) const {
  while (!call.waiting.empty()) {
    Task* task = tasks_.find(call.waiting.back());
    call.waiting.pop_back();
    if (task != nullptr && task->gate == Task::Gate::call) return task;
  }
  return nullptr;
}

void SchedulerCore::looked_up(Key key, std::optional<Archived> found) {
  steps_left_ += 4;  // As for a row of a report.
  Call& call = calls_.at(key);
  const auto distrusts = [&](TaskId id) {
    const Task* task = tasks_.find(id);
    return task != nullptr && task->unloadable;
  };
  if (!found || std::any_of(call.waiting.begin(), call.waiting.end(), distrusts)) {
    std::reverse(call.waiting.begin(), call.waiting.end());
    run_next_call(key);
  } else if (found->value && (small_limit_ == small_value_limit || found->size <= small_limit_)) {
    share_result(key, *found->value, {});
  } else {
    Call hits = std::move(calls_.extract(key).mapped());
    while (Task* task = next_at_gate(hits)) {
      ++durable_counts_.reused;
      pin_contents(*task, {});
      task->more().size = found->size;
      task->archived = task->counted = true;
      complete(*task, State::done, nullptr);
    }
  }
  catch_up();
}

// A failure is not shared: the next call may have other options, or inputs that are still to be had.
void SchedulerCore::run_next_call(Key key) {
  Call& call = calls_.at(key);
  Task* runner = call.runner = next_at_gate(call);
  if (runner == nullptr) return static_cast<void>(calls_.erase(key));
  runner->gate = Task::Gate::none;
  runner->runs_call = true;
  runner->unloadable = false;
  const bool urgent = std::any_of(call.waiting.begin(), call.waiting.end(), [&](TaskId id) {
    const Task* other = tasks_.find(id);
    return other != nullptr && other->urged;
  });
  if (urgent) urge(*runner);
  evaluate(*runner);
}

// The next is chosen in the next pass, when whatever ended this one has run its course.
void SchedulerCore::leave_call(Task& runner) {
  if (runner.saving) stop_saving(runner);
  runner.runs_call = false;
  const Key key = keys_.at(runner.id);
  calls_.at(key).runner = nullptr;
  leaderless_calls_.push_back(key);
}

void SchedulerCore::share_result(Key key, const Value& value, const TaskIds& futures) {
  Call call = std::move(calls_.extract(key).mapped());
  while (Task* task = next_at_gate(call)) {
    durable_counts_.reused += call.runner == nullptr;
    pin_contents(*task, futures);
    task->bytes = value;
    task->counted = true;
    complete(*task, State::done, nullptr);
  }
}

// The runner has just finished.
void SchedulerCore::save(Task& runner) {
  const Key key = keys_.at(runner.id);
  const TaskIds futures = runner.extra ? runner.extra->contained : TaskIds{};
  if (!futures.empty() && !std::exchange(runner.function->unsavable, true)) {
    warn(
        fmt::format("results of {} hold futures, which mean nothing in another run, so the checkpoint does not keep "
                    "them. Return values, or one future alone.",
                    runner.label()));
  }
  if (runner.state == State::done) {
    runner.runs_call = false;
    if (futures.empty()) archive_orders_.saves.push_back({key, runner.function->id, runner.bytes, false});
    durable_counts_.saved += futures.empty();
    return share_result(key, runner.bytes, futures);
  }
  if (!futures.empty()) return leave_call(runner);
  runner.saving = true;
  need(runner);
  unsaved_.push_back(runner.id);
}

std::size_t SchedulerCore::unsaved_count() const {
  const auto uploading = std::count_if(saves_under_way_.begin(), saves_under_way_.end(),
                                       [](const Save& save) { return !save.handed_over; });
  return unsaved_.size() + static_cast<std::size_t>(uploading);
}

void SchedulerCore::stop_saving(Task& task) {
  task.saving = false;
  unneed(task);
}

void SchedulerCore::start_saves() {
  std::uint64_t bytes = 0;
  if (!unsaved_.empty()) {
    for (const Save& save : saves_under_way_) bytes += save.size;
  }
  while (!unsaved_.empty() && bytes < max_saving_bytes && saves_under_way_.size() < max_saves_under_way) {
    Task* task = tasks_.find(unsaved_.front());
    unsaved_.pop_front();
    if (task == nullptr || !task->saving) continue;
    bytes += task->extra->size;
    saves_under_way_.push_back({task->id, keys_.at(task->id), task->extra->size, false});
    if (task->state == State::done) {  // A retiring worker has left it here.
      Value value = task->bytes;
      take_save(task->id, &value);
      continue;
    }
    Peer& holder = *peers_.at(describe(*task).holder);
    holder.uploads_owed.push_back({task->id, archive_peer});
    mail(holder).uploads.push_back(holder.uploads_owed.back());
  }
}

// A worker has answered, or died.
void SchedulerCore::take_save(TaskId id, Value* value) {
  const auto save = std::find_if(saves_under_way_.begin(), saves_under_way_.end(),
                                 [&](const Save& each) { return each.id == id && !each.handed_over; });
  Task* task = tasks_.find(id);
  const bool still_due = task != nullptr && task->saving;
  if (value == nullptr || !still_due) {
    saves_under_way_.erase(save);
    if (still_due) unsaved_.push_front(id);
    return;
  }
  save->handed_over = true;
  archive_orders_.saves.push_back({save->key, task->function->id, std::move(*value), true});
  ++durable_counts_.saved;
  stop_saving(*task);
  task->runs_call = false;
  // Equal calls now find it in the store.
  Call& call = calls_.at(save->key);
  call.runner = nullptr;
  if (call.waiting.empty())
    calls_.erase(save->key);
  else
    archive_orders_.lookups.push_back(save->key);
}

void SchedulerCore::saved(Key key, bool kept) {
  const auto save = std::find_if(saves_under_way_.begin(), saves_under_way_.end(),
                                 [&](const Save& each) { return each.key == key && each.handed_over; });
  if (save == saves_under_way_.end()) return;
  Task* task = tasks_.find(save->id);
  if (task != nullptr && task->state == State::stored && !task->runs_call) task->archived = kept;
  saves_under_way_.erase(save);
}

}  // namespace weft::detail
