#pragma once

#include <string>

#include "common/protocol/connection_info.hpp"
#include "scheduler/cluster/cluster_core.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "scheduler/dashboard/dashboard.hpp"
#include "scheduler/dashboard/json/json.hpp"
#include "scheduler/status/status_recorder.hpp"
#include "scheduler/status/task_status.hpp"

namespace weft::detail::scheduler {

/// How a user reaches the dashboard. Both are empty if there is none.
struct StatusLinks {
  std::string dashboard_link;
  std::string ssh_command;
};

/// Everything that the status describes, other than the checkpoint.
struct StatusSources {
  const SchedulerCore& core;
  const ClusterCore& cluster;
  const StatusRecorder& recorder;
  const TaskStatus& tasks;
  const ConnectionInfo& connection_info;
  const StatusLinks& links;
};

/// Copies what the status needs, on the scheduler's thread. The result refers to none of the sources, and makes the
/// JSON on any thread, which is slow for many workers. docs/settings.md lists the fields.
[[nodiscard]] dashboard::Snapshot take_snapshot(const StatusSources& sources, dashboard::Json checkpoint, Time now);

}  // namespace weft::detail::scheduler
