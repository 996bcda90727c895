#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/time.hpp"
#include "scheduler/cluster/autoscaling.hpp"

namespace weft::detail::scheduler {

/// What the scheduler knows about the autoscaler's Slurm jobs: the autoscaler's latest status, and a record for each
/// job whose supervisor has connected or that has been retired. Without an autoscaler it stays empty.
class BatchJobs {
 public:
  struct Job {
    Time last_busy{};
    std::uint64_t finished_by_former_workers = 0;  ///< Tasks finished by workers of the job that have gone.
    std::uint64_t finished = 0;                    ///< Tasks finished by all its workers, at the last `observe`.
    bool retired = false;
  };

  void set_status(AutoscalerStatus status);
  /// Starts a record for the job, if there is an autoscaler. Returns whether the job has been retired.
  [[nodiscard]] bool on_supervisor_joined(const std::string& job, Time now);
  void on_worker_left(const std::string& job, std::uint64_t tasks_finished);
  void retire(const std::string& job, Time now);
  /// Takes a sample of a job that has a record, and returns how long the job has been idle.
  [[nodiscard]] Duration observe(const std::string& job, std::uint64_t tasks_finished, bool has_tasks, Time now);

  /// Empty if the cluster has no autoscaler.
  [[nodiscard]] const std::optional<AutoscalerStatus>& status() const { return status_; }
  [[nodiscard]] bool any_pending() const { return status_ && status_->any_pending; }
  /// Whether the autoscaler has given up, so that no more workers will come.
  [[nodiscard]] bool has_failed() const { return status_ && !status_->failure.empty(); }
  [[nodiscard]] const std::map<std::string, Job>& records() const { return records_; }
  /// Describes the jobs for a user who is waiting for workers. There must be an autoscaler.
  [[nodiscard]] std::string describe() const;

 private:
  Job& record_of(const std::string& job, Time now) { return records_.try_emplace(job, Job{now}).first->second; }

  std::optional<AutoscalerStatus> status_;
  std::map<std::string, Job> records_;
};

}  // namespace weft::detail::scheduler
