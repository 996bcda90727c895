#include "worker/core/gpu_queue.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

constexpr Duration usual_wait = std::chrono::milliseconds{10};
constexpr Duration wait_of_next = std::chrono::seconds{1};

/// A task that is suspected of a crash runs alone. So does one with a timeout, which must not count others' kernels.
bool may_overlap(const Job& job) {
  return job.routine->is_pipelined && job.extra_grace_ticks == 0 && job.policy->timeout == Duration::zero();
}

}  // namespace

Job* GpuQueue::next() const {
  Job* best = waiting_.front();
  for (Job& job : waiting_) {
    if (job.priority() > best->priority()) best = &job;
  }
  return best;
}

Job* GpuQueue::next_if_admissible() const {
  if (holders_.size() == max_pipelined) return nullptr;
  Job* const job = next();
  const auto can_be_followed = [&](const Job* holder) {
    return may_overlap(*job) && may_overlap(*holder) && holder->stage == Job::Stage::running;
  };
  return std::ranges::all_of(holders_, can_be_followed) ? job : nullptr;
}

const Job* GpuQueue::next_if_new() {
  const Job* const job = next();
  return std::exchange(announced_, job->cell->id) != job->cell->id ? job : nullptr;
}

void GpuQueue::release(const Job& job) { std::erase(holders_, &job); }

bool GpuQueue::is_held_by(const Job& job) const { return std::ranges::count(holders_, &job) != 0; }

// The next job stays longer, so that the GPU does not idle for a round trip after a long task. The scheduler sends it
// straight back unless the running task waits, perhaps for this very job.
GpuQueue::Deadline GpuQueue::first_deadline() const {
  const Job* const next_job = is_recalled_ ? nullptr : next();
  Deadline first;
  for (Job& job : waiting_) {
    const Duration wait = &job == next_job ? wait_of_next : usual_wait;
    if (job.since + wait < first.time) first = {&job, job.since + wait};
  }
  return first;
}

}  // namespace weft::detail
