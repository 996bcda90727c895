#pragma once

#include <deque>

#include "worker/core/tasks/context.hpp"
#include "worker/core/tasks/spill_buffer.hpp"
#include "worker/core/tasks/task_table.hpp"

namespace weft::detail::worker {

/// Decides when the scheduler learns of a worker's tasks, and writes the rows about their creation, start, waits and
/// results.
///
/// A child starts without the scheduler's knowledge. It is reported once it has lasted two ticks, or when its future
/// leaves the worker. A child that is created, finished and dropped before that is reported only as a count.
class Reporter {
 public:
  Reporter(const Context& context, TaskTable& tasks, SpillBuffer& buffer)
      : context_{context}, tasks_{tasks}, buffer_{buffer} {}

  /// Takes the scheduler's settings for reports from a batch of orders.
  void configure(const Orders& orders);
  /// Whether the scheduler keeps a checkpoint, whose keys are made from the arguments of every task.
  [[nodiscard]] bool checkpointing() const { return checkpointing_; }
  /// Whether the scheduler needs the arguments and inputs of a task that has finished with this result. A small result
  /// is never lost once it is reported, so its lineage serves only for checkpoint keys.
  [[nodiscard]] bool needs_lineage(const FutureState& future) const {
    return checkpointing_ || future.value.size() > small_value_limit;
  }

  /// Reports the future's task, unless the scheduler knows it, and returns its id. All older tasks are reported first,
  /// which brings along the task's parent and the lineage of its inputs. Finished ones among them are destroyed.
  TaskId ensure_reported(FutureState& future);
  /// Reports the tasks that have lasted two ticks.
  void report_old_tasks();
  /// Reports the start of each task on the thread that the scheduler knows.
  void report_started(TaskThread& thread);
  /// Reports the outcome of a task that the scheduler knows.
  void report_result(FutureState& future) { report_result(future, small_limit_); }
  /// Counts a failure of an unreported task, and returns whether it is among the few that are reported in full.
  [[nodiscard]] bool sample_failure();
  /// Reports for each function how many unreported tasks have ended, and for how long all ended ones have computed.
  void report_counts();

  /// The task has parked or begun to forward. The wait is reported if it lasts.
  void begin_wait(LocalTask& task) {
    task.since = context_.tick_time;
    task.move_to(&waiting_);
  }
  /// Reports the wait of a task that has just parked, without the usual delay.
  void report_wait_now(LocalTask& task) { report_wait(task, false); }
  /// Withdraws the task's wait from the scheduler, if it was reported.
  void end_wait(LocalTask& task) {
    if (task.wait_reported) report_end_of_wait(task);
  }
  /// Reports the waits that have lasted, or with `at_once` all of them.
  void report_waits(Time now, bool at_once);
  /// When `report_waits` is next needed, even if ticks have stopped.
  [[nodiscard]] Time next_deadline() const;

  void check_invariants() const;

 private:
  void report_task(LocalTask& task);
  void report_finished_tasks();
  void report_result(FutureState& future, std::size_t small_limit);
  void report_wait(LocalTask& task, bool in_full);
  void report_end_of_wait(LocalTask& task);

  const Context& context_;
  TaskTable& tasks_;
  SpillBuffer& buffer_;
  bool checkpointing_ = false;
  std::size_t small_limit_ = small_value_limit;  // Results up to this size are sent to the scheduler.

  std::deque<LocalTask*> results_due_;  // Finished tasks that have been reported, but not yet their results.
  bool reporting_results_ = false;
  List<LocalTask> waiting_;          // Parked or forwarding tasks whose wait has not been reported.
  List<LocalTask> partly_reported_;  // Parked tasks that were reported with only some of the futures they wait for.
  Time failure_period_end_{};
  std::uint32_t failures_in_period_ = 0;
  std::uint64_t counted_tick_ = 0;  // The tick count at the last `report_counts`.
};

}  // namespace weft::detail::worker
