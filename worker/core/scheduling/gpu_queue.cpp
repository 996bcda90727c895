#include "worker/core/scheduling/gpu_queue.hpp"

#include <algorithm>

#include "common/base/check.hpp"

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

// The scheduler has made sure that the memory of tasks which share the GPU fits.
bool share_by_memory(const LocalTask& first, const LocalTask& second) {
  return first.shares_gpu() && second.shares_gpu() && !first.is_crash_suspect() && !second.is_crash_suspect();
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
  if (!reclaiming_.empty()) return nullptr;
  if (!holders_.empty() && std::ranges::all_of(holders_, &Holder::lends)) {
    for (LocalTask& task : waiting_) {
      // A crash suspect shares the GPU with nobody while it computes, but must not keep it from its own children.
      const auto shares = [&](const Holder& holder) { return task.shares_gpu() && holder.task->shares_gpu(); };
      // The GPU is reserved for an actor, so a borrower that waits, perhaps for that very call, cannot keep it.
      if (task.borrows_gpu || task.actor != nullptr || std::ranges::all_of(holders_, shares)) return &task;
    }
  }
  LocalTask* const task = next();
  const auto can_be_joined = [&](const Holder& holder) {
    const LocalTask& current = *holder.task;
    return share_by_memory(*task, current) ||
           (holders_.size() < max_pipelined && may_overlap(*task) && may_overlap(current) &&
            current.stage == LocalTask::Stage::running && !holder.is_parked);
  };
  return std::ranges::all_of(holders_, can_be_joined) ? task : nullptr;
}

bool GpuQueue::try_to_reclaim(const LocalTask& task) {
  const auto is_in_the_way = [&](const Holder& other) {
    return !other.is_parked && !other.lends_while_seceded && !share_by_memory(task, *other.task) &&
           !(may_overlap(task) && may_overlap(*other.task));
  };
  if (std::ranges::any_of(holders_, is_in_the_way)) return false;
  Holder& holder = holder_of(task);
  holder.is_parked = false;
  holder.may_have_work = true;
  return true;
}

bool GpuQueue::lend_while_seceded() {
  const auto could_lend = [](const Holder& holder) { return holder.is_parked || holder.is_seceded(); };
  if (!reclaiming_.empty() || !std::ranges::all_of(holders_, could_lend)) return false;
  for (Holder& holder : holders_) holder.lends_while_seceded |= !holder.is_parked;
  return true;
}

bool GpuQueue::reclaim(TaskThread& thread) {
  if (reclaiming_.empty() && try_to_reclaim(*thread.bottom)) return true;
  reclaiming_.push_back(thread);
  return false;
}

TaskThread* GpuQueue::take_reclaimer() {
  return !reclaiming_.empty() && try_to_reclaim(*reclaiming_.front()->bottom) ? reclaiming_.pop_front() : nullptr;
}

void GpuQueue::on_drained(const LocalTask& borrower) {
  for (Holder& holder : holders_) holder.may_have_work = !holder.is_parked && holder.may_have_work;
  holder_of(borrower).may_have_work = true;
}

std::vector<const LocalTask*> GpuQueue::suspects() const {
  std::vector<const LocalTask*> found;
  for (const Holder& holder : holders_) {
    if (holder.may_have_work && holder.task->stage == LocalTask::Stage::running) found.push_back(holder.task);
  }
  return found;
}

void GpuQueue::check_invariants() const {
  for (const Holder& first : holders_) {
    const TaskThread* thread = first.task->thread;
    WEFT_CHECK(!first.is_parked || thread->state == TaskThread::State::parked ||
               thread->state == TaskThread::State::resuming);
    for (const Holder& second : holders_) {
      if (&first == &second || first.is_parked || second.is_parked || first.lends_while_seceded ||
          second.lends_while_seceded)
        continue;
      WEFT_CHECK(share_by_memory(*first.task, *second.task) || (may_overlap(*first.task) && may_overlap(*second.task)));
    }
  }
}

const LocalTask* GpuQueue::next_if_new() {
  const LocalTask* const task = next();
  return std::exchange(last_prefetched_, task->future->id) != task->future->id ? task : nullptr;
}

void GpuQueue::release(const LocalTask& task) {
  std::erase_if(holders_, [&](const Holder& holder) { return holder.task == &task; });
}

bool GpuQueue::is_held_by(const LocalTask& task) const {
  return std::ranges::count(holders_, &task, &Holder::task) != 0;
}

// The task that is next in line stays longer, so that the GPU does not idle for a round trip after a long task. Once
// returned, it is sent straight back unless the running task is waiting, perhaps for that very task.
GpuQueue::Deadline GpuQueue::first_deadline() const {
  const LocalTask* const next_task = is_recalled_ ? nullptr : next();
  Deadline first;
  for (LocalTask& task : waiting_) {
    if (task.actor != nullptr) continue;  // No other worker could run it.
    const Duration wait = &task == next_task ? max_wait_of_next : max_wait;
    if (task.since + wait < first.time) first = {&task, task.since + wait};
  }
  return first;
}

}  // namespace weft::detail::worker
