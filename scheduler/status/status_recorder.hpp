#pragma once

#include <wire.pb.h>

#include <algorithm>
#include <deque>
#include <string>

#include "common/base/time.hpp"
#include "scheduler/cluster/commands.hpp"
#include "scheduler/dashboard/dashboard.hpp"
#include "scheduler/status/worker_history.hpp"

namespace weft::detail::scheduler {

/// Times one handler of the scheduler's loop, from construction to destruction, and keeps the longest such time.
class StepTimer {
 public:
  explicit StepTimer(Duration& longest) : longest_{longest} {}
  StepTimer(const StepTimer&) = delete;
  StepTimer& operator=(const StepTimer&) = delete;
  ~StepTimer() { longest_ = std::max(longest_, Clock::now() - began_); }

  [[nodiscard]] Time began() const { return began_; }

 private:
  Duration& longest_;
  Time began_ = Clock::now();
};

/// Keeps the history that the status and the dashboard show: each worker's timeline, log and past, the latest losses,
/// and the loop's longest step. No scheduling decision depends on it.
class StatusRecorder {
 public:
  struct Loss {
    Time at;
    std::string text;
  };

  explicit StatusRecorder(Time started) : history_{.started = started, .task_stream = {}, .logs = {}} {}

  void record_join(const wire::Hello& worker, Time now);
  void record_exit(const RecordExit& exit, Time now);
  void record_loss(std::string text, Time now);
  void record_activity(const std::string& worker, const wire::Activity& activity, Time now);
  /// Throws ProtocolError.
  void record_output(const wire::Output& output, Time now);
  [[nodiscard]] StepTimer time_step() { return StepTimer{longest_step_}; }

  /// The dashboard's thread reads this too.
  [[nodiscard]] const dashboard::History& history() const { return history_; }
  [[nodiscard]] const WorkerHistory& workers() const { return workers_; }
  /// The oldest is first.
  [[nodiscard]] const std::deque<Loss>& losses() const { return losses_; }
  [[nodiscard]] Duration longest_step() const { return longest_step_; }

 private:
  dashboard::History history_;
  WorkerHistory workers_;
  std::deque<Loss> losses_;
  Duration longest_step_{};
};

}  // namespace weft::detail::scheduler
