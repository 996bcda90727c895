#include "worker/core/gpu_queue.hpp"

#include <algorithm>

namespace weft::detail {
namespace {

constexpr Span shortest_wait = std::chrono::milliseconds{10};
constexpr Span longest_wait = std::chrono::seconds{1};

/// A task that is suspected of a crash runs alone.
bool may_overlap(const Job& job) { return job.routine->is_pipelined && job.extra_grace_ticks == 0; }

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

void GpuQueue::admit(const Job& job, Time now) {
  holders_.push_back(&job);
  last_admission_ = now;
}

void GpuQueue::release(const Job& job) { std::erase(holders_, &job); }

bool GpuQueue::is_held_by(const Job& job) const { return std::ranges::count(holders_, &job) != 0; }

// The scheduler sends the next job straight back if no other GPU is free. Its wait grows with the age of the running
// task, so that behind a long one this exchange is rare.
GpuQueue::Deadline GpuQueue::first_deadline() const {
  const Job* const next_job = next();
  Deadline first;
  for (Job& job : waiting_) {
    const Span wait =
        &job == next_job ? std::clamp(job.since - last_admission_, shortest_wait, longest_wait) : shortest_wait;
    if (job.since + wait < first.time) first = {&job, job.since + wait};
  }
  return first;
}

}  // namespace weft::detail
