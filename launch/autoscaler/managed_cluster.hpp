#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "launch/autoscaler/batch_system.hpp"
#include "launch/autoscaler/policy.hpp"

namespace weft::detail::launch {

/// What the scheduler knows about the workers of one job. Each worker reports its job's id when it connects.
struct JobActivity {
  std::string job_id;
  int workers = 0;  ///< The workers that are connected now, including draining ones.
  Duration idle{};  ///< How long no worker of the job has had a task, not even a parked one.
  bool draining = false;
  std::uint64_t tasks_finished = 0;
  /// The workers have results that are still referenced and that only a worker can keep. While any job has such
  /// results, one job stays, however idle it is.
  bool holds_results = false;
  bool silent = false;               ///< The job has stopped answering, as it does when it is suspended.
  bool has_immovable_actor = false;  ///< Ending the job would lose an actor, so the autoscaler never does.
};

/// The scheduler's need for workers.
struct Demand {
  /// The slots that runnable and running tasks could use, less the slots of workers outside the autoscaler's jobs.
  std::uint64_t slots = 0;
  bool memory_pressure = false;
  /// Tasks wait for GPUs, memory or resources that one more job would bring.
  bool lacks_resources = false;
  /// Every job from which a worker has ever joined. A job whose workers have left must stay here, with `workers` zero,
  /// while `ScalingStatus::jobs` has it, because its whole life can fall between two polls. Other jobs are ignored.
  std::vector<JobActivity> jobs{};
  /// Hosts that new jobs should avoid. Hosts that the batch system does not know are ignored.
  std::vector<std::string> excluded_hosts{};
};

/// The autoscaler's state, for the status page and for tasks that wait for workers.
struct ScalingStatus {
  std::vector<JobStatus> jobs{};  ///< The jobs that have not ended, oldest first.
  int target = 0;                 ///< The number of jobs that the autoscaler wants.
  bool any_pending = false;       ///< A job is queued, starting or suspended, so a worker is still to come.
  std::string problem{};          ///< Why there are fewer jobs than the target, or their states are unknown. Or empty.
  JobRange range{};
  bool has_room = false;  ///< Nothing would keep another job from being submitted.
  std::string surplus{};  ///< Why jobs stay that would otherwise be retired. Or empty.

  bool operator==(const ScalingStatus&) const = default;
};

/// The cluster that an Autoscaler provides workers for. All calls come from the autoscaler's thread, and none after its
/// destructor has returned. A call may block briefly, but must not throw or wait for the thread that runs that
/// destructor.
class ManagedCluster {
 public:
  virtual ~ManagedCluster() = default;

  [[nodiscard]] virtual Demand demand() = 0;

  /// Tells the job's workers to drain and exit, so that the job ends by itself. That also applies to workers of that
  /// job that join later. It has no effect if the job has got an immovable actor since the last `demand`.
  virtual void retire(const std::string& job_id) = 0;

  /// Called at the start, and whenever the status changes.
  virtual void publish(const ScalingStatus& status) = 0;

  virtual void warn(const std::string& message) = 0;

  /// Jobs are needed, none is working or queued, and another try is unlikely to help, so whoever waits for a worker
  /// should get `reason` as an error. The autoscaler still retries now and then, and calls this after each failure.
  virtual void fail(const std::string& reason) = 0;
};

}  // namespace weft::detail::launch
