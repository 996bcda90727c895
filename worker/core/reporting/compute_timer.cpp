#include "worker/core/reporting/compute_timer.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::worker {
namespace {

LocalTask* computing_task(const TaskThread& thread) {
  return thread.state == TaskThread::State::running && !thread.top->seceded ? thread.top : nullptr;
}

void charge(LocalTask* task, Duration time) {
  if (task == nullptr) return;
  task->compute_time += time;
  task->stats->compute_time += time;
}

// Tasks that started while their thread was sampled get their start from the first reading of the clock after it.
void note_starts(const TaskThread& thread, Time now) {
  for (LocalTask* task = thread.top; task != nullptr && task->started_at == Time{}; task = task->below)
    task->started_at = now;
}

}  // namespace

void ComputeTimer::on_change(TaskThread& thread, Time now) {
  TaskThread::Timing& timing = thread.timing;
  const Duration elapsed = now - std::exchange(timing.since, now);
  if (std::exchange(timing.is_sampled, false)) unassigned_ += elapsed;
  charge(std::exchange(timing.task, computing_task(thread)), elapsed);
  note_starts(thread, now);
}

void ComputeTimer::time_switch(TaskThread& thread) {
  on_change(thread, context_.host.now());
  is_sampling_ |= switches_ > burst;
  if (!is_sampling_ || thread.slots == 0) return;
  thread.timing.task = nullptr;
  thread.timing.is_sampled = true;
  if (last_sampled_ == nullptr) last_sampled_ = thread.top->stats;
  context_.outbox.arm_tick();
}

void ComputeTimer::catch_up(TaskThread& thread, Time now) {
  TaskThread::Timing& timing = thread.timing;
  if (timing.task != nullptr) charge(timing.task, now - std::exchange(timing.since, now));
}

void ComputeTimer::tick(const List<TaskThread>& holders) {
  const Time now = context_.tick_time;
  if (is_sampling_) take_samples(holders);
  const Duration interval = std::min<Duration>(now - std::exchange(last_tick_, now), std::chrono::seconds{1});
  const std::int64_t allowed = interval * switches_per_millisecond / std::chrono::milliseconds{1};
  switches_ = std::max<std::int64_t>(0, std::min(switches_, 2 * burst) - allowed);
  if (!is_sampling_) return;
  if (switches_ > 0) return context_.outbox.arm_tick();

  is_sampling_ = false;
  for (TaskThread& thread : holders) on_change(thread, now);
  if (FunctionStats* stats = std::exchange(last_sampled_, nullptr)) {
    stats->compute_time += unassigned_;
    stats->counts.compute_time += std::exchange(unassigned_, {});
  }
}

void ComputeTimer::take_samples(const List<TaskThread>& holders) {
  const Time now = context_.tick_time;
  const auto is_first_sample = [&](const TaskThread& thread) {
    return thread.timing.is_sampled && thread.timing.since > last_tick_;
  };
  std::int64_t first_samples = 0;
  for (const TaskThread& thread : holders) first_samples += is_first_sample(thread);
  const Duration share = first_samples != 0 ? std::exchange(unassigned_, {}) / first_samples : Duration{};

  for (TaskThread& thread : holders) {
    if (!thread.timing.is_sampled) continue;
    charge(computing_task(thread), now - thread.timing.since + (is_first_sample(thread) ? share : Duration{}));
    thread.timing.since = now;
    note_starts(thread, now);
    last_sampled_ = thread.top->stats;
  }
}

}  // namespace weft::detail::worker
