#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "common/protocol/task_policy.hpp"

/// What the scheduler and the autoscaler, which submits Slurm jobs of workers, tell each other.
namespace weft::detail::scheduler {

/// From the autoscaler: the jobs that it has submitted, and whether more workers can be expected.
struct AutoscalerStatus {
  /// A job as `squeue` lists it.
  struct Job {
    std::string id;
    std::string state;
    std::string reason;
  };

  ResourceSet worker{};  ///< The capacity of each worker of a new job.
  std::vector<Job> jobs{};
  bool any_pending = false;  ///< A job is on its way, so workers can be expected.
  std::string obstacle{};    ///< Why there are fewer jobs than the autoscaler wants.
  std::string failure{};     ///< If not empty, no worker will come, and tasks that need one fail with this text.
};

/// To the autoscaler: how many workers the cluster could use, and how busy each job is.
struct WorkerDemand {
  struct Job {
    std::string id;
    int workers = 0;  ///< Declared by the job's connected supervisors, whether or not the processes run yet.
    Duration idle{};  ///< Time since a worker of the job last had or finished a task.
    bool draining = false;
    std::uint64_t tasks_finished = 0;
    bool holds_results = false;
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
