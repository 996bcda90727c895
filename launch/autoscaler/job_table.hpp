#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/autoscaler/batch_system.hpp"
#include "launch/autoscaler/managed_cluster.hpp"

namespace weft::detail::launch {

/// One of the autoscaler's jobs, with what the batch system and the scheduler last said about it.
struct WorkerJob {
  /// The job's place in the cluster, as opposed to its state in the batch system.
  enum class Phase {
    starting,   ///< No worker has joined yet.
    serving,    ///< A worker has joined. The job stays in this phase while its supervisor restarts the workers.
    draining,   ///< The workers have said that the job is near its end.
    retiring,   ///< The autoscaler has told the workers to drain.
    cancelled,  ///< The autoscaler has asked the batch system to end the job.
  };

  JobStatus status;
  Phase phase = Phase::starting;
  Time phase_since{};
  JobActivity activity{};
  std::optional<Time> empty_since{};  ///< Since when the job has been running without a worker.
  std::optional<Time> suspended_since{};
  bool long_suspended = false;
  bool healthy = false;        ///< It has finished a task or kept a worker, so the job script works.
  int times_listed_alike = 0;  ///< Listings in a row that showed the job with the same state and reason.
  int times_missed = 0;        ///< Listings in a row that did not show the job.

  /// Whether the job counts toward the target number of jobs.
  [[nodiscard]] bool is_active() const {
    return (phase == Phase::starting || phase == Phase::serving) && !long_suspended;
  }
  void set_phase(Phase next, Time now);
};

/// What an update of the JobTable has changed.
struct JobChanges {
  std::vector<WorkerJob> ended{};
  bool any_started = false;
  bool any_joined = false;
  bool any_became_healthy = false;
  bool any_emptied = false;  ///< The last worker of some job has left.
  bool any_fell_silent = false;
  std::vector<std::string> suspended{};  ///< The ids of the jobs that have just been suspended.
};

/// The autoscaler's jobs that have not ended. It merges what the scheduler and the batch system say about them, and
/// makes no decisions.
class JobTable {
 public:
  explicit JobTable(const ScalingPolicy& policy)
      : min_healthy_uptime_{policy.min_healthy_uptime}, suspension_timeout_{policy.suspension_timeout} {}

  void add(const std::string& id, Time now);
  void apply(const std::vector<JobActivity>& activities, Time now, JobChanges& changes);
  /// Also adopts each live own job in `listing` whose submission never reported an id.
  void apply(const std::vector<JobStatus>& listing, Time now, JobChanges& changes);

  /// Oldest first.
  [[nodiscard]] std::vector<WorkerJob>& jobs() { return jobs_; }
  [[nodiscard]] const std::vector<WorkerJob>& jobs() const { return jobs_; }
  [[nodiscard]] int count(WorkerJob::Phase phase) const;
  [[nodiscard]] int active_count() const;

 private:
  Duration min_healthy_uptime_;
  Duration suspension_timeout_;
  std::vector<WorkerJob> jobs_;
};

}  // namespace weft::detail::launch
