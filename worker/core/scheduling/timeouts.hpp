#pragma once

#include "common/base/active_clock.hpp"
#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/local_task.hpp"

namespace weft::detail::worker {

/// Counts down each task's `time_left` while the task's own code runs. That is its `timeout` option or, once it has
/// been stopped, the time for which it may ignore its stop flag. Time in which the process is suspended does not count.
class Timeouts {
 public:
  explicit Timeouts(const Context& context) : context_{context} {}

  /// Starts or continues the countdown of a task that has a limit. Time spent seceded counts only after a stop.
  void resume(LocalTask& task) {
    if (task.time_left != Duration::zero()) add_deadline(task);
  }
  void pause(LocalTask& task) {
    if (task.deadline) remove_deadline(task);
  }

  /// When `first_expired` is to be called next, or `never`.
  [[nodiscard]] Time next_deadline() const {
    return deadlines_.empty() ? never : clock_.next_reading(deadlines_.begin()->first) + lag_;
  }
  /// The task whose time has run out first, or null. It is returned again until it is paused.
  [[nodiscard]] LocalTask* first_expired(Time now) {
    return !deadlines_.empty() && deadlines_.begin()->first <= read_clock(now) ? deadlines_.begin()->second : nullptr;
  }

 private:
  [[nodiscard]] Time read_clock(Time now);
  void add_deadline(LocalTask& task);
  void remove_deadline(LocalTask& task);

  const Context& context_;
  ActiveClock clock_;               // It is fed the host's running time.
  Duration lag_{};                  // How far that was behind the ordinary time at the last reading.
  LocalTask::Deadlines deadlines_;  // By `clock_`.
};

}  // namespace weft::detail::worker
