#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <string>

#include "launch/autoscaler/autoscaler.hpp"
#include "launch/bootstrap/fatal_signal_hook.hpp"
#include "launch/bootstrap/program_ending.hpp"
#include "launch/bootstrap/scheduler_bridge.hpp"
#include "launch/config/pool_plan.hpp"
#include "scheduler/scheduler.hpp"

// Not in `launch`, because <weft/slurm.hpp> declares the class.
namespace weft::detail {

/// The cluster of `weft slurm` and weft::SlurmCluster: a scheduler on one thread of this process and, on a thread for
/// each pool, an autoscaler that submits Slurm jobs of workers for it. Any thread may call any method.
class JobCluster {
 public:
  struct Config {
    launch::Settings settings;  ///< Of the scheduler and the first pool.
    std::string weft_command;   ///< The path that jobs start their workers with.
    /// Whether the client writes to this process's log. If not, warnings about jobs are sent to clients too.
    bool shares_log_with_client = true;
    /// Called on the scheduler's thread when the scheduler has shut down.
    std::function<void()> on_shutdown{};
  };

  /// No pool has jobs until `adapt` is called. Throws Error.
  explicit JobCluster(const Config& config);
  ~JobCluster();

  [[nodiscard]] const ConnectionInfo& connection_info() const { return scheduler_->connection_info(); }
  [[nodiscard]] const std::string& scheduler_file() const { return scheduler_file_; }
  [[nodiscard]] std::string script(std::size_t pool) const;

  /// Returns the index of the new pool. Throws Error, and then the cluster goes on without it.
  std::size_t add_pool(const launch::Settings& settings);
  /// The range of a later pool that has not been given one, from that of the first pool.
  [[nodiscard]] static launch::JobRange default_range(launch::JobRange first);
  /// Throws Error if the cluster has stopped, or the range is invalid.
  void adapt(std::size_t pool, launch::JobRange range);
  /// Cancels the jobs and shuts the scheduler down. Later calls do nothing.
  void stop(const scheduler::RunEnding& ending = launch::ending_by_close());

 private:
  struct Pool {
    std::string script;
    std::optional<launch::JobRange> range;
    std::optional<launch::SchedulerBridge> bridge;
    std::optional<launch::Autoscaler> autoscaler;
  };

  void start_pool(launch::PoolPlan plan);
  void apply_default_ranges();

  EventLoop loop_;
  std::promise<void> scheduler_ended_;
  std::optional<scheduler::Scheduler> scheduler_;
  std::string scheduler_file_;
  bool shares_log_with_client_;
  Duration worker_ttl_{};

  mutable std::mutex mutex_;  ///< Guards what follows.
  launch::PoolPlanner planner_;
  std::deque<Pool> pools_;
  bool stopped_ = false;
  std::optional<launch::FatalSignalHook> signal_hook_;
};

}  // namespace weft::detail
