#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "launch/autoscaler/autoscaler_core.hpp"
#include "launch/autoscaler/batch_system.hpp"
#include "launch/autoscaler/managed_cluster.hpp"

namespace weft::detail::launch {

struct AutoscalerOptions {
  ScalingPolicy policy{};
  Duration poll_interval = std::chrono::milliseconds{200};  ///< Between calls of `ManagedCluster::demand`.
};

/// Runs an AutoscalerCore on a thread of its own, and carries out its actions. It starts with a range of zero jobs.
///
///     Autoscaler autoscaler{std::make_unique<slurm::Backend>(request), cluster};
///     autoscaler.adapt(0, 10);
class Autoscaler {
 public:
  /// `cluster` must outlive the autoscaler.
  Autoscaler(std::unique_ptr<BatchSystem> system, ManagedCluster& cluster, const AutoscalerOptions& options = {});
  Autoscaler(const Autoscaler&) = delete;
  Autoscaler& operator=(const Autoscaler&) = delete;

  /// Cancels all of this autoscaler's jobs, and no others.
  ~Autoscaler();

  /// Keeps the number of jobs within these bounds, by demand. Any thread may call it. It returns at once, and throws
  /// Error for an invalid range.
  void adapt(int min_jobs, int max_jobs);

 private:
  void run(const std::stop_token& stop);
  /// Returns whether the core asked for any action.
  bool step(const std::stop_token& stop);
  void submit(const std::vector<std::string>& excluded_hosts, const std::stop_token& stop);
  void list(const std::stop_token& stop);
  void cancel(const std::vector<std::string>& job_ids);
  void deliver(const action::Alert& alert, const std::stop_token& stop);

  // While the thread runs, no other thread uses these.
  std::unique_ptr<BatchSystem> system_;
  ManagedCluster& cluster_;
  Duration poll_interval_;
  AutoscalerCore core_;
  std::optional<ScalingStatus> published_;

  std::mutex mutex_;  ///< Guards `new_range_`.
  std::condition_variable_any wake_;
  std::optional<JobRange> new_range_;
  std::jthread thread_;
};

}  // namespace weft::detail::launch
