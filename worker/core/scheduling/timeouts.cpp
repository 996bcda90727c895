#include "worker/core/scheduling/timeouts.hpp"

#include <algorithm>

namespace weft::detail::worker {

void Timeouts::add_deadline(LocalTask& task) {
  if (task.deadline || (task.seceded && !task.stopped())) return;
  task.deadline = deadlines_.emplace(context_.host.now() + task.time_left, &task);
  context_.outbox.arm_tick();
}

void Timeouts::remove_deadline(LocalTask& task) {
  // Some time must be left, since zero would mean that the task has no limit.
  task.time_left = std::max(Duration{1}, (*task.deadline)->first - context_.host.now());
  deadlines_.erase(*task.deadline);
  task.deadline.reset();
}

}  // namespace weft::detail::worker
