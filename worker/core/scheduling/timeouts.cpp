#include "worker/core/scheduling/timeouts.hpp"

#include <algorithm>

namespace weft::detail::worker {

Time Timeouts::read_clock(Time now) {
  const Time running = context_.host.running_time(now);
  lag_ = now - running;
  return clock_.read(running);
}

void Timeouts::add_deadline(LocalTask& task) {
  if (task.deadline || (task.seceded && !task.stopped())) return;
  const Time now = context_.host.now();
  if (deadlines_.empty()) clock_.start(context_.host.running_time(now));
  task.deadline = deadlines_.emplace(read_clock(now) + task.time_left, &task);
  context_.outbox.arm_tick();
}

void Timeouts::remove_deadline(LocalTask& task) {
  // Some time must be left, since zero would mean that the task has no limit.
  task.time_left = std::max(Duration{1}, (*task.deadline)->first - read_clock(context_.host.now()));
  deadlines_.erase(*task.deadline);
  task.deadline.reset();
}

}  // namespace weft::detail::worker
