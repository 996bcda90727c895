#pragma once

#include <string>

#include "worker/core/task_lifecycle.hpp"

namespace weft::detail::worker {

/// Stops tasks and their local descendants, for a cancellation, a timeout or the restart of a gang. A thread cannot be
/// killed, so a running task only gets its stop flag set. If it ignores that for too long, the process hands its values
/// over and exits. A worker that cannot be replaced, or has actors, works around the task instead.
class TaskCanceller {
 public:
  /// How long a task may ignore its stop flag.
  static constexpr Duration stop_timeout = std::chrono::seconds{5};
  /// How long the worker then has to hand its values over.
  static constexpr Duration hand_over_timeout = std::chrono::seconds{30};

  TaskCanceller(const Context& context, const TaskTable& tasks, Reporter& reporter, Timeouts& timeouts,
                SlotScheduler& slots, const ActorHost& actors, TaskLifecycle& lifecycle)
      : context_{context},
        tasks_{tasks},
        reporter_{reporter},
        timeouts_{timeouts},
        slots_{slots},
        actors_{actors},
        lifecycle_{lifecycle} {}

  /// Stops the task for good. Its future fails at once, even if its code is still running.
  void cancel(LocalTask& task, const FailurePtr& failure);
  /// Stops the task so that the scheduler can try it again. Its future stays pending.
  void stop_for_retry(LocalTask& task, const FailurePtr& reason);
  /// Cancels every task of the worker.
  void cancel_all(const FailurePtr& failure);
  /// Stops the tasks that have timed out, and looks for one that ignores its stop flag.
  void tick(Time now);

  /// The scheduler says that the worker's values are safe.
  void on_handed_over();
  /// Whether the process is going to exit because of a task that ignores its stop flag.
  [[nodiscard]] bool is_handing_over() const { return !unresponsive_.empty(); }
  [[nodiscard]] Time next_deadline() const { return exit_deadline_; }
  /// Empty unless a task has ignored its stop flag and the hand-over has ended. The process must then exit once its
  /// report is sent.
  [[nodiscard]] const std::string& exit_reason() const { return exit_reason_; }

 private:
  void cancel_descendants(LocalTask& task);
  void cancel_one(LocalTask& task, const FailurePtr& failure);
  void set_stop_flag(LocalTask& task, const FailurePtr& reason);
  void on_timeout(LocalTask& task);
  void on_unresponsive(LocalTask& task);
  void abandon(LocalTask& task);
  void report_all_tasks();

  const Context& context_;
  const TaskTable& tasks_;
  Reporter& reporter_;
  Timeouts& timeouts_;
  SlotScheduler& slots_;
  const ActorHost& actors_;
  TaskLifecycle& lifecycle_;
  TaskIds abandoned_;  // The tasks that ignore their stop flag, and that the worker works around.
  TaskIds unresponsive_;
  std::string first_unresponsive_;  // The label of the first of those tasks.
  Time exit_deadline_ = never;
  std::string exit_reason_;
};

}  // namespace weft::detail::worker
