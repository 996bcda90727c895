#include "scheduler/core/placement/gpu_lending.hpp"

#include <algorithm>

#include "scheduler/core/shared_state/actor_table.hpp"

namespace weft::detail::scheduler {
namespace {

// The search for a borrower is bounded by these. The DeadlockDetector finds a borrower that it misses.
constexpr std::size_t max_lenders_per_pass = 64;
constexpr std::size_t max_visits = 256;
constexpr std::size_t max_successors = 16;
constexpr std::size_t max_scanned = 256;
constexpr Duration min_seceded_time = std::chrono::milliseconds{500};

bool uses_gpu(const Task& task) { return task.needs().gpus != 0; }

// The task that has reserved what this one runs with: for a call, its actor.
const Task& holder_for(const Task& task) {
  return task.is_actor_call() && task.pending() ? ActorTable::actor_of(task) : task;
}

}  // namespace

bool GpuLending::has_waiting_holder(const WorkerState& worker) const {
  return lenders_.contains(worker.id) && std::ranges::any_of(worker.reserving, [&](const Task* task) {
           return uses_gpu(*task) && waits_.contains(task->id);
         });
}

// Tasks that are only queued for the GPU do not matter. Nor do actors, whose worker has a borrower wait for a call.
bool GpuLending::can_lend(const WorkerState& worker) const {
  const auto computes = [&](const Task* task) {
    const bool may_run = task->assignment.started || task->assignment.borrowing || task->needs().shares_gpu();
    return uses_gpu(*task) && may_run && !task->is_actor() && !waits_.contains(task->id);
  };
  return !worker.suspended && !worker.replacing && has_waiting_holder(worker) &&
         std::ranges::none_of(worker.reserving, computes);
}

// A draining worker takes borrowers too, since its lenders cannot end without them.
bool GpuLending::can_borrow(const WorkerState& worker, const Task& task) const {
  const ResourceSet& needs = task.needs();
  return task.state == TaskState::ready && uses_gpu(task) && !task.in_gang() && !task.is_actor() &&
         task.has_all_inputs() && needs.allow(worker.profile.name) && needs.fit(worker.profile.capacity, {}) &&
         needs.without_gpu().fit(worker.profile.capacity, worker.reserved);
}

bool GpuLending::lends_to_gang(const WorkerState& worker, const Task& leader) const {
  if (!uses_gpu(leader) || !can_lend(worker)) return false;
  const Task* ancestor = &leader;
  for (std::size_t left = max_visits; left > 0 && ancestor->family && ancestor->family->parent != nullptr; --left) {
    ancestor = ancestor->family->parent;
    if (ancestor->worker() == &worker && uses_gpu(*ancestor)) return true;
  }
  return false;
}

void GpuLending::find_borrowers() {
  lend_for_seceded();
  for (std::size_t left = std::min(lenders_.size(), max_lenders_per_pass); left > 0; --left) {
    auto next = lenders_.upper_bound(last_visited_);
    if (next == lenders_.end()) next = lenders_.begin();
    last_visited_ = *next;
    WorkerState* worker = workers_.find(*next);
    if (worker == nullptr || !has_waiting_holder(*worker))
      lenders_.erase(next);
    else if (Task* borrower = can_lend(*worker) ? find_borrower(*worker) : nullptr)
      lend(*worker, *borrower);
  }
}

void GpuLending::lend(WorkerState& worker, Task& task) {
  if (!can_borrow(worker, task) || cleanup_.cancel_if_orphaned(task)) return;
  deadlines_.on_placed(worker, task);
  assignments_.assign(task, worker, TaskSpec::Place::borrowing);
}

// The search goes depth first from the latest lender, so that few lenders pile up on one GPU.
Task* GpuLending::find_borrower(const WorkerState& worker) {
  std::vector<Task*> to_visit;
  for (Task* holder : worker.reserving) {
    if (uses_gpu(*holder) && waits_.contains(holder->id)) to_visit.push_back(holder);
  }
  for (std::size_t left = max_visits; left > 0 && !to_visit.empty(); --left) {
    Task& task = *to_visit.back();
    to_visit.pop_back();
    if (can_borrow(worker, task) && deadlines_.allows(worker, task)) return &oldest_alike(worker, task);
    // A task that was queued for a GPU before its holder began to wait must come back, to be sent as a borrower.
    const bool is_queued = task.state == TaskState::assigned && uses_gpu(task) && !task.in_gang() && !task.is_actor() &&
                           !task.needs().shares_gpu() && !task.assignment.started && !task.assignment.borrowing;
    if (is_queued && can_lend(*task.worker())) assignments_.withdraw(task);
    add_successors(task, to_visit);
  }
  return nullptr;
}

// A task with pending futures among its arguments would probably wait at once, and pile another lender on the GPU.
// Those futures are older than the task, so its oldest ready sibling goes first.
Task& GpuLending::oldest_alike(const WorkerState& worker, Task& task) {
  if (!task.family || task.family->parent == nullptr) return task;
  const auto futures = std::span{task.dependencies}.subspan(task.input_count);
  if (std::ranges::none_of(futures.first(std::min(futures.size(), max_scanned)), &Task::pending)) return task;
  Task& oldest = *pools_.pool_of(task).ready.top();
  const bool is_sibling = oldest.family && oldest.family->parent == task.family->parent;
  return is_sibling && can_borrow(worker, oldest) ? oldest : task;
}

// A task that has seceded may be waiting for its children in a way that weft cannot see. Its worker decides whether it
// really has, since the scheduler knows only that no task computes there. A call that has returned a future waits too,
// although its actor, which keeps the GPU, does not.
void GpuLending::lend_for_seceded() {
  for (const Pool* pool : pools_.needing_gpu()) {
    Task* child = pool->ready.top();
    if (child == nullptr || child->parent() == nullptr) continue;
    const Task& parent = *child->parent();
    const Task& holder = holder_for(parent);
    WorkerState* worker = holder.worker();
    if (!uses_gpu(holder) || worker == nullptr || worker->suspended || worker->replacing ||
        !holder.assignment.reserving || waits_.contains(holder.id))
      continue;
    const bool has_returned_future = waits_.contains(parent.id);
    if (!has_returned_future && (worker->load.running != 0 || now_ - parent.assignment.since < min_seceded_time))
      continue;
    const auto later = std::span{std::ranges::find(worker->reserving, &holder) + 1, worker->reserving.end()};
    if (std::ranges::none_of(
            later, [&](const Task* task) { return task->assignment.borrowing && !waits_.contains(task->id); }))
      lend(*worker, *child);
  }
}

// Adds the pending tasks that this one waits for, and its pending children, with the most urgent last.
void GpuLending::add_successors(const Task& task, std::vector<Task*>& to_visit) const {
  const std::size_t first = to_visit.size();
  std::size_t scanned = 0;
  const auto add = [&](Task* next) {
    if (next != nullptr && next->pending() &&
        std::find(to_visit.begin() + static_cast<std::ptrdiff_t>(first), to_visit.end(), next) == to_visit.end())
      to_visit.push_back(next);
    return ++scanned < max_scanned && to_visit.size() - first < max_successors;
  };
  add(calls_.runner_for(task));
  if (const auto wait = waits_.find(task.id); wait != waits_.end())
    (void)std::ranges::all_of(wait->second.on, [&](TaskId id) { return add(graph_.find(id)); });
  // Inputs mostly end in order, so the missing ones are the last.
  if (task.missing_inputs != 0)
    (void)std::ranges::all_of(
        task.inputs().last(std::min(task.input_count, std::max<std::uint32_t>(task.missing_inputs, max_successors))),
        add);
  for (const Family* child = task.family ? task.family->children.back() : nullptr;
       child != nullptr && add(child->task);)
    child = task.family->children.before(*child);
  std::reverse(to_visit.begin() + static_cast<std::ptrdiff_t>(first), to_visit.end());
}

}  // namespace weft::detail::scheduler
