#pragma once

#include <vector>

#include "worker/core/load_reporter.hpp"
#include "worker/core/scheduling/thread_limiter.hpp"
#include "worker/core/task_lifecycle.hpp"

namespace weft::detail::worker {

/// Chooses the queued tasks that a worker returns to the scheduler, so that other workers can run them. This is the
/// victim's side of work stealing.
class Rebalancer {
 public:
  Rebalancer(const Context& context, Reporter& reporter, const SlotScheduler& slots, const ThreadLimiter& limiter,
             GpuQueue& gpu, LoadReporter& load, TaskLifecycle& lifecycle)
      : context_{context},
        reporter_{reporter},
        slots_{slots},
        limiter_{limiter},
        gpu_{gpu},
        load_{load},
        lifecycle_{lifecycle} {}

  /// Returns up to `count` of the ready tasks that would run last here. Those are new root tasks, or else the least
  /// deeply nested children, which carry the most work.
  void answer_recall(std::uint32_t count, bool nested_only);
  /// Returns the tasks that have waited too long for the GPU, and root tasks that have been unable to start for long.
  void tick(Time now);

 private:
  void return_roots();
  void return_all(const std::vector<FutureState*>& last_first);

  const Context& context_;
  Reporter& reporter_;
  const SlotScheduler& slots_;
  const ThreadLimiter& limiter_;
  GpuQueue& gpu_;
  LoadReporter& load_;
  TaskLifecycle& lifecycle_;
  std::uint32_t throttled_ticks_ = 0;  // For how many ticks in a row ready root tasks were not allowed to start.
};

}  // namespace weft::detail::worker
