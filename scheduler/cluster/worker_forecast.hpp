#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>

#include "scheduler/cluster/batch_jobs.hpp"
#include "scheduler/cluster/settings.hpp"
#include "scheduler/cluster/worker_spec_table.hpp"
#include "scheduler/core/scheduler_core.hpp"

namespace weft::detail::scheduler {

/// Tells SchedulerCore whether more workers may still come, from the workers that supervisors have declared, the ranks
/// that have not connected and Slurm's queue. That decides whether a task which no worker can take waits or fails.
class WorkerForecast {
 public:
  WorkerForecast(const ClusterSettings& settings, SchedulerCore& core, BatchJobs& jobs, WorkerSpecTable& specs)
      : settings_{settings}, core_{core}, jobs_{jobs}, specs_{specs} {}

  void on_supervisor_joined(std::uint64_t key);
  /// Remembers why a worker or a GPU has gone, for `describe_missing_workers`.
  void on_loss(std::string text);

  /// Fails the tasks that wait for a worker, if no supervisor can run the program.
  void fail_tasks_if_no_worker_can_come();
  /// Passes the forecast on to SchedulerCore, if it may have changed.
  void pass();

  /// Whether a cluster of fixed size has supervisors that have never connected.
  [[nodiscard]] bool has_missing_ranks() const { return supervisors_seen_.size() < settings_.supervisors; }
  /// Whether every rank has connected, and no declared worker is still starting.
  [[nodiscard]] bool is_complete() const { return !has_missing_ranks() && specs_.starting(1).empty(); }
  /// Tells a user who waits for workers which are starting, which were lost, and what Slurm is doing. May be empty.
  [[nodiscard]] std::string describe_missing_workers() const;

 private:
  const ClusterSettings& settings_;
  SchedulerCore& core_;
  BatchJobs& jobs_;
  WorkerSpecTable& specs_;

  std::set<std::uint64_t> supervisors_seen_;  // Keys of all that ever joined. Kept only in a cluster of fixed size.
  std::deque<std::string> recent_losses_;
  bool changed_ = true;
};

}  // namespace weft::detail::scheduler
