#include "scheduler/core/placement/planner.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <span>

namespace weft::detail::scheduler {
namespace {

// These bound the work of looking at one task.
constexpr std::size_t max_inputs = 256;
constexpr std::size_t max_dependents = 1024;
// A wider wave is cut, so that every worker's run begins within its window.
constexpr std::size_t max_wave_per_slot = 512;

// Whether the task is expected to end soon, with a result that can be pushed. Where large values go, and in what order
// they are made, is decided only once their sizes are known. So a declared duration is not enough: the function must
// have run.
bool is_light(const Task& task) {
  const FunctionRecord& function = *task.function;
  return task.plain() && function.mean_run_time != Duration::zero() && function.mean_run_time <= max_short_duration &&
         function.mean_stored_bytes < push_limit;
}

bool can_be_planned(const Task& task) {
  if (task.state != TaskState::waiting || task.missing_inputs == 0 || !task.is_root || task.input_count > max_inputs ||
      !is_light(task))
    return false;
  // Inputs are mostly placed in order, so the last is the likeliest to be unplaced.
  const std::span<Task* const> inputs = task.own_inputs();
  return std::all_of(inputs.rbegin(), inputs.rend(), [](const Task* input) {
    if (input->state == TaskState::assigned) return is_light(*input);
    return input->state == TaskState::done ||
           (input->state == TaskState::stored && input->extra->size < min_costly_input_bytes);
  });
}

bool have_common_missing_input(const Task& task, const Task& other) {
  return std::ranges::any_of(task.own_inputs(), [&](const Task* input) {
    return input->state == TaskState::assigned && std::ranges::find(other.inputs(), input) != other.inputs().end();
  });
}

}  // namespace

Planner::Planner(PassBudget& budget, PlanEvents& events, Outbox& outbox, WorkerSet& workers, const TaskGraph& graph,
                 const ReadyPools& pools, Assignments& assignments, DisconnectCleanup& cleanup)
    : budget_{budget},
      events_{events},
      outbox_{outbox},
      workers_{workers},
      graph_{graph},
      pools_{pools},
      assignments_{assignments},
      cleanup_{cleanup} {}

void Planner::plan() {
  dependents_left_ = max_dependents + 32 * budget_.steps_per_pass();
  collect_candidates();
  while (continue_wave() && !candidates_.empty()) begin_wave();
}

// Dependents beyond the budget are passed over, since a task that is not planned is placed once it is ready.
void Planner::collect_candidates() {
  for (const TaskId id : events_.waiting) consider(graph_.find(id));

  for (const TaskId id : events_.assigned) {
    const Task* input = graph_.find(id);
    if (input == nullptr || !is_light(*input) || input->dependents.size() > std::min(max_dependents, dependents_left_))
      continue;
    dependents_left_ -= input->dependents.size();
    for (const TaskId dependent : input->dependents) consider(graph_.find(dependent));
  }
  events_.waiting.clear();
  events_.assigned.clear();
}

void Planner::consider(Task* task) {
  if (task == nullptr || task->plan_queued || !can_be_planned(*task)) return;
  task->plan_queued = true;
  candidates_.push_back(task->id);
}

// Whether a ready task, for which no worker has room, should start before this one.
bool Planner::is_outranked(const Task& task) const {
  const Task* first = pools_.plain().ready.top();
  return first != nullptr && std::pair{first->priority(), first->level} > std::pair{task.priority(), task.level};
}

void Planner::begin_wave() {
  const std::size_t limit = max_wave_per_slot * std::max<std::size_t>(1, workers_.slots_in_plans());
  const auto end = candidates_.begin() + static_cast<std::ptrdiff_t>(std::min(candidates_.size(), limit));
  wave_.assign(candidates_.begin(), end);
  candidates_.erase(candidates_.begin(), end);
  std::ranges::sort(wave_);
  next_ = 0;
  previous_ = TaskId::none;
  placed_.clear();
  ordered_.clear();
}

// Returns false if the rest of the wave must wait, for a window or for the next pass.
bool Planner::continue_wave() {
  if (next_ == wave_.size()) return true;
  for (; next_ < wave_.size(); ++next_) {
    if (!budget_.take_placement()) return false;
    Task* task = graph_.find(wave_[next_]);
    if (task == nullptr) continue;
    const bool is_wanted = can_be_planned(*task) && !is_outranked(*task) && !cleanup_.cancel_if_orphaned(*task);
    WorkerState* worker = is_wanted ? choose_worker(*task) : nullptr;
    if (worker != nullptr && worker->sent >= worker->load.plan_window_end) return false;
    task->plan_queued = false;
    if (worker != nullptr) assign(*task, *worker);
  }
  collect_candidates();
  return true;
}

// However narrow the wave is, a worker's share is at least one task for each slot.
bool Planner::has_share_left(const WorkerState& worker) const {
  if (!WorkerSet::is_in_plans(worker)) return false;
  const auto placed = placed_.find(worker.id);
  const std::size_t slots = workers_.slots_in_plans();
  return placed == placed_.end() ||
         placed->second * slots < std::max(wave_.size(), slots) * worker.profile.capacity.cpus;
}

WorkerState* Planner::choose_worker(const Task& task) {
  const Task* previous = graph_.find(previous_);
  if (previous != nullptr && previous->worker() != nullptr && has_share_left(*previous->worker()) &&
      have_common_missing_input(task, *previous))
    return previous->worker();

  absl::InlinedVector<std::pair<WorkerState*, std::size_t>, 8> inputs_on;
  for (const Task* input : task.own_inputs()) {
    if (input->state != TaskState::assigned) continue;
    const auto entry = std::ranges::find(inputs_on, input->worker(), [](const auto& each) { return each.first; });
    ++(entry != inputs_on.end() ? *entry : inputs_on.emplace_back(input->worker(), 0)).second;
  }
  std::pair<WorkerState*, std::size_t> best{nullptr, 0};
  for (const auto& entry : inputs_on) {
    if (entry.second > best.second && has_share_left(*entry.first)) best = entry;
  }
  for (std::size_t left = workers_.count(WorkerList::in_plans); best.first == nullptr && left > 0; --left) {
    if (WorkerState* worker = workers_.next<WorkerList::in_plans>(); has_share_left(*worker)) return worker;
  }
  return best.first;
}

void Planner::assign(Task& task, WorkerState& worker) {
  assignments_.send(task, worker, TaskSpec::Place::planned);
  workers_.update(worker);
  ++placed_[worker.id];
  previous_ = task.id;
  for (const Task* input : task.own_inputs()) {
    if (input->state == TaskState::assigned && input->worker() != &worker && worker.profile.address &&
        ordered_.emplace(input->id, worker.id).second)
      outbox_.to(*input->worker()).pushes.push_back({input->id, worker.profile.address});
  }
}

}  // namespace weft::detail::scheduler
