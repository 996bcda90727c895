#pragma once

#include <string>

#include "worker/core/task_lifecycle.hpp"

namespace weft::detail::worker {

/// Stops tasks and their local descendants, for a cancellation, a timeout or the restart of a gang. A thread cannot be
/// killed, so a running task only gets its stop flag set. If it ignores that for too long, the process must exit.
class TaskCanceller {
 public:
  /// How long a task may ignore its stop flag.
  static constexpr Duration stop_timeout = std::chrono::seconds{5};

  TaskCanceller(const Context& context, const TaskTable& tasks, Reporter& reporter, Timeouts& timeouts,
                SlotScheduler& slots, TaskLifecycle& lifecycle)
      : context_{context},
        tasks_{tasks},
        reporter_{reporter},
        timeouts_{timeouts},
        slots_{slots},
        lifecycle_{lifecycle} {}

  /// Stops the task for good. Its future fails at once, even if its code is still running.
  void cancel(LocalTask& task, const FailurePtr& failure);
  /// Stops the task so that the scheduler can try it again. Its future stays pending.
  void stop_for_retry(LocalTask& task, const FailurePtr& reason);
  /// Stops the tasks that have timed out, and looks for one that ignores its stop flag.
  void tick(Time now);

  /// Empty unless a task has ignored its stop flag. The process must then exit once its report is sent.
  [[nodiscard]] const std::string& exit_reason() const { return exit_reason_; }

 private:
  void cancel_descendants(LocalTask& task);
  void cancel_one(LocalTask& task, const FailurePtr& failure);
  void set_stop_flag(LocalTask& task, const FailurePtr& reason);
  void on_timeout(LocalTask& task);
  void on_unresponsive(const LocalTask& task);

  const Context& context_;
  const TaskTable& tasks_;
  Reporter& reporter_;
  Timeouts& timeouts_;
  SlotScheduler& slots_;
  TaskLifecycle& lifecycle_;
  std::string exit_reason_;
};

}  // namespace weft::detail::worker
