#pragma once

#include "common/base/time.hpp"
#include "scheduler/dashboard/history/task_stream.hpp"
#include "scheduler/dashboard/history/worker_logs.hpp"

namespace weft::detail::dashboard {

/// What the dashboard and the report show of the past. The scheduler's thread writes it, and the dashboard's reads it.
struct History {
  Time started = Clock::now();  ///< When the scheduler started.
  /// The same, in seconds since 1970.
  double started_unix = to_seconds(std::chrono::system_clock::now().time_since_epoch() - (Clock::now() - started));
  TaskStream task_stream;
  WorkerLogs logs;

  /// `time` as seconds since the scheduler started.
  [[nodiscard]] double seconds_at(Time time) const { return to_seconds(time - started); }
};

}  // namespace weft::detail::dashboard
