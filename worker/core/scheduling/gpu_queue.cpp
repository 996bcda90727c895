#include "worker/core/scheduling/gpu_queue.hpp"

#include <algorithm>

namespace weft::detail::worker {
namespace {

// How long a task waits for the GPU before it is returned, and how long the task that is next in line does.
constexpr Duration max_wait = std::chrono::milliseconds{10};
constexpr Duration max_wait_of_next = std::chrono::seconds{1};

/// A task that is suspected of a crash runs alone. So does a task with a timeout, whose time must not include the
/// kernels of other tasks.
bool may_overlap(const LocalTask& task) {
  return task.stats->is_pipelined && !task.is_crash_suspect() && task.policy->timeout == Duration::zero();
}

}  // namespace

LocalTask* GpuQueue::next() const {
  LocalTask* best = waiting_.front();
  for (LocalTask& task : waiting_) {
    if (task.priority() > best->priority()) best = &task;
  }
  return best;
}

LocalTask* GpuQueue::next_if_admissible() const {
  if (holders_.size() == max_pipelined) return nullptr;
  LocalTask* const task = next();
  const auto can_be_followed = [&](const LocalTask* current) {
    return may_overlap(*task) && may_overlap(*current) && current->stage == LocalTask::Stage::running;
  };
  return std::ranges::all_of(holders_, can_be_followed) ? task : nullptr;
}

const LocalTask* GpuQueue::next_if_new() {
  const LocalTask* const task = next();
  return std::exchange(last_prefetched_, task->future->id) != task->future->id ? task : nullptr;
}

void GpuQueue::release(const LocalTask& task) { std::erase(holders_, &task); }

bool GpuQueue::is_held_by(const LocalTask& task) const { return std::ranges::count(holders_, &task) != 0; }

// The task that is next in line stays longer, so that the GPU does not idle for a round trip after a long task. Once
// returned, it is sent straight back unless the running task is waiting, perhaps for that very task.
GpuQueue::Deadline GpuQueue::first_deadline() const {
  const LocalTask* const next_task = is_recalled_ ? nullptr : next();
  Deadline first;
  for (LocalTask& task : waiting_) {
    const Duration wait = &task == next_task ? max_wait_of_next : max_wait;
    if (task.since + wait < first.time) first = {&task, task.since + wait};
  }
  return first;
}

}  // namespace weft::detail::worker
