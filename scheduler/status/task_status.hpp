#pragma once

#include "scheduler/core/scheduler_core.hpp"
#include "scheduler/dashboard/json/json.hpp"
#include "scheduler/status/longest_tasks.hpp"
#include "scheduler/status/run_progress.hpp"

namespace weft::detail::scheduler {

/// Keeps and writes the part of the status that says how far the tasks have come and where their time goes.
class TaskStatus {
 public:
  TaskStatus(SchedulerCore& core, Time started) : core_{core}, progress_{started} {}

  void begin_run(Time now) { progress_.begin_run(core_.functions(), now); }
  /// Notes a worker's oldest tasks, and hands its functions' times to the core.
  void on_heartbeat(const std::string& worker, PeerId peer, const wire::Heartbeat& heartbeat, Time now);
  /// Call it on every tick, and before `describe`.
  void observe(Time now);
  /// Adds `functions`, `progress` and `longest_running`.
  void describe(dashboard::Json& status, Time now) const;

 private:
  [[nodiscard]] dashboard::Json describe_functions() const;

  SchedulerCore& core_;
  RunProgress progress_;
  LongestTasks longest_;
};

/// For the last status of a scheduler that is ending: counts every task that is still pending as cancelled.
void cancel_pending_tasks(dashboard::Json& status);

}  // namespace weft::detail::scheduler
