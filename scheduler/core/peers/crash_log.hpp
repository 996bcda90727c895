#pragma once

#include <cstdint>
#include <map>

#include "scheduler/core/records/peer.hpp"
#include "scheduler/core/records/task.hpp"

namespace weft::detail::scheduler {

/// The path by which crash records and the suspects of an exit name the task.
[[nodiscard]] TaskPath path_of(const Task& task);

/// A failure that says on which worker the process died.
[[nodiscard]] FailurePtr crash_failure(Failure::Kind kind, const std::string& text, const WorkerState& worker);

/// A line for the log that names the tasks which were running at the exit. Empty if the scheduler knows of none.
[[nodiscard]] std::string describe_suspects(const WorkerExit& worker_exit, const WorkerState& worker);

/// Records which tasks have killed workers. Records are keyed by path, because a child that crashes before it is
/// reported has a new id in each try of its parent. A worker is sent the records along with any task that they could
/// concern, and the worker fails a task that has crashed too often.
class CrashLog {
 public:
  /// Charges the exit to the tasks that were running on the worker, unless the cause was external.
  void record_exit(WorkerExit worker_exit, const WorkerState& worker);
  /// Charges a crash to a task that ignores its stop flag, so that its worker must be replaced. The replacement loses
  /// other tasks, whose next try may well submit the same task again.
  void record_unresponsive(const Task& task);
  /// Adds the records that the worker has not been sent yet to its orders.
  void send_new_records(WorkerState& worker, Orders& orders) const;

 private:
  /// Returns the path's record for the caller to change, under a new version.
  CrashRecord& edit(TaskPath path);

  std::map<std::uint64_t, CrashRecord> records_;  ///< Keyed by the version in which each record last changed.
  std::map<TaskPath, std::uint64_t> versions_;
  std::uint64_t version_ = 0;
};

}  // namespace weft::detail::scheduler
