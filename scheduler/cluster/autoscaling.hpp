#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "scheduler/core/peers/job_pools.hpp"

/// What the scheduler and the autoscalers, each of which submits the Slurm jobs of one job pool, tell each other.
namespace weft::detail::scheduler {

/// How many times the worker ttl a suspended job is waited for, before other jobs take its place.
inline constexpr int ttls_while_suspended = 4;

/// From an autoscaler: its pool, and the jobs that it has submitted.
struct AutoscalerStatus {
  /// A job as `squeue` lists it.
  struct Job {
    std::string id;
    std::string state;
    std::string reason;
    bool suspended = false;
    std::optional<Time> end{};  ///< Set while the job runs: when Slurm will end it, or `never`.
  };

  std::size_t index = 0;  ///< Pools are numbered from zero, in the order in which they first report.
  JobPool pool{};
  /// Whether the user may start workers by hand, so that a task which does not fit the pool is worth keeping.
  bool others_may_join = true;
  Duration idle_timeout{};  ///< How long a job may be idle before the autoscaler releases it.
  int min_jobs = 0;
  int target = 0;  ///< How many jobs the autoscaler wants.
  std::vector<Job> jobs{};
  std::string obstacle{};  ///< Why there are fewer jobs than that.
  std::string surplus{};   ///< Why there are more.
};

/// To an autoscaler: how many workers of its pool the cluster could use, and how busy each job is.
struct WorkerDemand {
  struct Job {
    std::string id;
    int workers = 0;  ///< Declared by the job's connected supervisors, whether or not the processes run yet.
    Duration idle{};  ///< Time since a worker of the job last had or finished a task that needs the job.
    bool draining = false;
    std::uint64_t tasks_finished = 0;
    bool holds_results = false;  ///< The job has results that no cheaper pool's worker could take over.
    bool silent = false;         ///< A supervisor of the job has missed a heartbeat.
    bool has_immovable_actor = false;
  };

  /// The slots that jobs should provide: those that tasks could use now, less those of workers outside the jobs, but at
  /// least the slots of as many workers as the stored results fill.
  std::uint64_t slots = 0;
  bool memory_pressure = false;  ///< Taken together, the jobs' workers are near their memory limit.
  bool lacks_resources = false;  ///< Ready tasks wait for something other than slots that a new worker would have.
  std::vector<Job> jobs{};
  std::vector<std::string> bad_hosts{};  ///< Hosts to avoid, because their GPUs keep being quarantined.
};

}  // namespace weft::detail::scheduler
