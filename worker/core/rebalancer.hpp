#pragma once

#include <deque>
#include <vector>

#include "worker/core/load_reporter.hpp"
#include "worker/core/scheduling/thread_limiter.hpp"
#include "worker/core/task_lifecycle.hpp"

namespace weft::detail::worker {

/// Chooses the queued tasks that a worker returns to the scheduler, so that other workers can run them. This is the
/// victim's side of work stealing.
class Rebalancer {
 public:
  Rebalancer(const Context& context, const TaskTable& tasks, Reporter& reporter, const SlotScheduler& slots,
             const ThreadLimiter& limiter, GpuQueue& gpu, LoadReporter& load, TaskLifecycle& lifecycle)
      : context_{context},
        tasks_{tasks},
        reporter_{reporter},
        slots_{slots},
        limiter_{limiter},
        gpu_{gpu},
        load_{load},
        lifecycle_{lifecycle} {}

  /// Returns up to `count` of the ready tasks that would run last here. Those are new root tasks, or else the least
  /// deeply nested children, which carry the most work.
  void answer_recall(std::uint32_t count, bool nested_only);
  /// Returns the tasks that have waited too long for the GPU, root tasks that have been unable to start for long,
  /// and planned tasks that are held up.
  void tick(Time now);
  [[nodiscard]] Time next_deadline() const { return plan_deadline_; }

  void on_planned(TaskId id) { planned_.push_back(id); }

 private:
  void return_roots();
  void review_plan(Time now);
  void return_all(const std::vector<FutureState*>& last_first);

  const Context& context_;
  const TaskTable& tasks_;
  Reporter& reporter_;
  const SlotScheduler& slots_;
  const ThreadLimiter& limiter_;
  GpuQueue& gpu_;
  LoadReporter& load_;
  TaskLifecycle& lifecycle_;
  std::uint32_t throttled_ticks_ = 0;  // For how many ticks in a row ready root tasks were not allowed to start.
  std::deque<TaskId> planned_;         // The planned tasks, oldest first, among which some may have left.
  TaskId oldest_planned_{};            // The first of them at the latest tick,
  Time plan_deadline_ = never;         // and when it will have been the first for too long.
};

}  // namespace weft::detail::worker
