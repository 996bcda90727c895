#include "worker/core/tasks/task_table.hpp"

#include "worker/core/tasks/local_actor.hpp"

#include <algorithm>

#include "common/base/check.hpp"
#include "common/base/hash.hpp"

namespace weft::detail::worker {
namespace {

using Stage = LocalTask::Stage;

void link(LocalTask& parent, LocalTask& child) {
  child.parent = &parent;
  parent.children.push_back(child);
}

}  // namespace

TaskTable::~TaskTable() {
  context_.futures.for_each([this](FutureState& future) {
    if (LocalTask* task = task_of(future)) slab_.destroy(*task);
    future.producer = nullptr;
  });
  while (LocalTask* task = unreported_.pop_front()) {
    context_.futures.destroy_unreported(*task->future);
    slab_.destroy(*task);
  }
}

FunctionStats& TaskTable::find_stats(FunctionId id, const Function* function) {
  const auto [entry, is_new] = stats_.try_emplace(id);
  FunctionStats& stats = entry->second;
  if (is_new) {
    stats = {function != nullptr ? function : context_.host.find_function(id), {id}};
    stats.is_pipelined = stats.function != nullptr && context_.host.is_pipelined(*stats.function);
  }
  return stats;
}

inline LocalTask& TaskTable::create(FutureState& future, FunctionId id, const Function* function) {
  if (last_stats_ == nullptr || last_stats_->counts.function != id) last_stats_ = &find_stats(id, function);
  LocalTask& task = slab_.make(future, *last_stats_);
  future.producer = &task;
  ++unstarted_;
  return task;
}

TaskPath TaskTable::next_child_path(LocalTask& parent, const client::Call& call) {
  std::uint64_t key = call.hash ^ number(function_id(call));
  // Which parts of the arguments are shared may differ on the next try, and `call.hash` covers them anyway.
  const std::size_t own_inputs = call.inputs.size() - (call.policy ? call.policy->shared_parts.size() : 0);
  for (const std::span<FutureState* const> futures :
       {std::span{call.inputs}.first(own_inputs), std::span{call.futures}}) {
    for (const FutureState* future : futures)
      key = hash_pair(key, future->path != TaskPath::none ? number(future->path) : number(future->id));
  }
  return TaskPath{hash_pair(number(parent.path) + parent.child_counter.next_number(key) * 0x9e3779b97f4a7c15, key)};
}

LocalTask& TaskTable::add_unreported(client::Call&& call, TaskPath path) {
  LocalTask& task = create(context_.futures.create(), function_id(call), call.function);
  task.arguments = std::move(call.arguments);
  task.inputs = std::move(call.inputs);
  task.futures = std::move(call.futures);
  task.policy = std::move(call.policy);
  task.hints = call.hints;
  task.path = task.future->path = path;
  task.created_tick = context_.tick_count;
  unreported_.push_back(task);
  return task;
}

LocalTask& TaskTable::add_child(LocalTask& parent, client::Call&& call, TaskPath path, std::uint8_t child_level) {
  const FunctionId function = function_id(call);
  LocalTask& task = add_unreported(std::move(call), path);
  task.position = TaskPath{hash_pair(number(parent.position) ^ number(function), parent.child_counter.count())};
  task.level = child_level;
  link(parent, task);
  return task;
}

LocalTask& TaskTable::add_assigned(TaskSpec& spec) {
  client::FutureTable& futures = context_.futures;
  FutureState& future = futures.find_or_create(spec.id);
  WEFT_CHECK(future.producer == nullptr);
  LocalTask& task = create(future, spec.function, nullptr);
  task.arguments = std::move(spec.arguments);
  task.policy = std::move(spec.policy);
  task.hints = spec.hints;
  task.inputs.reserve(spec.inputs.size());
  for (const TaskId input : spec.inputs) task.inputs.push_back(&futures.acquire(input));
  if (!spec.futures.empty()) task.futures = futures.acquire_and_hold(spec.futures);
  task.path = task.position = spec.path != TaskPath::none ? spec.path : root_path(spec.id);
  task.level = spec.level;
  task.borrows_gpu = spec.place == TaskSpec::Place::borrowing;
  task.planned = spec.place == TaskSpec::Place::planned;
  planned_ += task.planned;
  task.pinned = spec.place == TaskSpec::Place::pinned || task.borrows_gpu;
  task.cpus = std::min(policy_of(task.policy).needs.cpus, context_.settings.slots);
  task.failures = spec.failures;
  task.attempt = spec.failures + spec.losses;
  LocalTask* parent = spec.parent != TaskId::none ? find(spec.parent) : nullptr;
  if (parent != nullptr && parent->stage == Stage::running) link(*parent, task);
  return task;
}

void TaskTable::watch(LocalTask& task, FutureState& input, bool needs_value) {
  ++task.missing_inputs;
  client::FutureTable::watch(task.watchers.emplace_back(task, input, unblocked_, needs_value).watcher);
}

void TaskTable::stop_watching(LocalTask& task) {
  for (InputWatcher& input : task.watchers) client::FutureTable::unwatch(input.watcher);
  task.watchers.clear();
  task.missing_inputs = task.next_needed = 0;
}

void TaskTable::destroy(LocalTask& task) {
  if (List<LocalTask, Unreported>::linked(task)) unreported_.erase(task);
  if (task.parent != nullptr) task.parent->children.erase(task);
  task.future->producer = nullptr;
  planned_ -= task.planned;
  context_.futures.release_all(task.inputs);
  context_.futures.release_all(task.futures);
  if (task.surviving_children) context_.futures.release_all(task.surviving_children->futures);
  if (task.target != nullptr) context_.futures.release(*task.target);
  slab_.destroy(task);
}

void TaskTable::check_invariants() const {
  std::size_t futures = 0;
  std::size_t unstarted = 0;
  std::size_t started = 0;
  std::size_t planned = 0;
  for_each_future([&](const FutureState& future) {
    ++futures;
    const LocalTask* task = task_of(future);
    WEFT_CHECK(future.is_referenced() || future.stored || task != nullptr);
    WEFT_CHECK(!future.stored || future.has_value());
    // A watched future must be certain to settle: by a local task, a notification from the scheduler, or a fetch.
    WEFT_CHECK(future.watchers.empty() || task != nullptr || future.held || future.fetch != FutureState::Fetch::none);
    if (task == nullptr) return;
    WEFT_CHECK(task->stage != Stage::finished || !future.has_id());
    planned += task->planned;
    unstarted += task->stage <= Stage::ready;
    started += task->stage == Stage::running || task->stage == Stage::forwarding;
    if (task->stage != Stage::blocked || task->list != nullptr) return;
    if (task->actor != nullptr && task->actor->turn != task) return;
    // An input that the task has stopped watching may have been lost since. The loss shows when the task starts.
    const auto watched = std::ranges::count_if(task->watchers, [](const InputWatcher& input) {
      return List<client::Watcher>::linked(input.watcher) && !input.watcher.future->settled(input.watcher.needs_value);
    });
    WEFT_CHECK(task->missing_inputs > 0 && task->missing_inputs == watched);
  });
  WEFT_CHECK(futures == context_.futures.size() && unstarted == unstarted_ && started == started_);
  WEFT_CHECK(planned == planned_ && unblocked_.empty());
}

}  // namespace weft::detail::worker
