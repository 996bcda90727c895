#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>

#include "launch/autoscaler/autoscaler.hpp"
#include "launch/bootstrap/fatal_signal_hook.hpp"
#include "launch/bootstrap/scheduler_bridge.hpp"
#include "launch/config/job_plan.hpp"
#include "scheduler/scheduler.hpp"

// Not in `launch`, because <weft/slurm.hpp> declares the class.
namespace weft::detail {

/// The cluster of `weft slurm` and weft::SlurmCluster: a scheduler on one thread of this process, and on another an
/// autoscaler that submits Slurm jobs of workers for it.
class JobCluster {
 public:
  /// `on_shutdown` is called on the scheduler's thread when the scheduler has shut down. Throws Error.
  JobCluster(scheduler::Scheduler::Settings scheduler, const launch::JobPlan& plan,
             std::function<void()> on_shutdown = {});
  ~JobCluster();

  [[nodiscard]] const ConnectionInfo& connection_info() const { return scheduler_->connection_info(); }
  [[nodiscard]] const std::string& script() const { return script_; }
  /// Throws Error if the cluster has stopped, or the range is invalid.
  void adapt(int min_jobs, int max_jobs);
  /// Cancels the jobs and shuts the scheduler down. Later calls do nothing.
  void stop(const std::string& reason);

 private:
  EventLoop loop_;
  std::promise<void> scheduler_ended_;
  std::optional<scheduler::Scheduler> scheduler_;
  std::optional<launch::SchedulerBridge> bridge_;
  std::string script_;
  std::mutex mutex_;  ///< Serializes `adapt` and `stop`.
  bool stopped_ = false;
  std::optional<launch::Autoscaler> autoscaler_;
  std::optional<launch::FatalSignalHook> signal_hook_;
};

}  // namespace weft::detail
