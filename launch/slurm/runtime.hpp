#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "launch/slurm/queue.hpp"

namespace weft::detail::slurm {

/// What the scheduler knows of the workers of one job, which it tells by their SLURM_JOB_ID.
struct JobUse {
  std::string job_id;
  int workers = 0;  ///< Connected now, draining ones included.
  Duration idle{};  ///< How long none of them has had a task, parked ones included. Zero while one has.
  bool draining = false;
  std::uint64_t tasks_finished = 0;
  /// They have values that someone holds and that only a worker can keep. One job then stays, however idle.
  bool holds_results = false;
};

struct Demand {
  /// The slots that runnable and running tasks could use, less those of workers that are in none of our jobs.
  std::uint64_t slots = 0;
  bool memory_pressure = false;
  /// Tasks wait for GPUs, memory or resources that one more of our jobs would bring.
  bool lacks_resources = false;
  /// Every job from which a worker has ever joined. Keep one whose workers have left, with `workers` zero, while
  /// `Overview::jobs` has it: a short life can fall between two polls. Jobs that are not ours are ignored.
  std::vector<JobUse> jobs{};
  /// Hosts that new jobs should keep off. Those that Slurm does not know are ignored.
  std::vector<std::string> excluded_nodes{};
};

struct Overview {
  std::vector<QueueEntry> jobs{};  ///< Those that have not ended, oldest first.
  int wanted = 0;
  bool any_pending = false;  ///< A job is queued or starting, so a worker is still to come.
  std::string obstacle{};    ///< Why fewer jobs than wanted are submitted, or their states are unknown. Often empty.

  bool operator==(const Overview&) const = default;
};

/// The cluster, as a `JobKeeper` sees it. All calls come from the keeper's own thread, one at a time, and none after
/// its destructor has returned. They may block briefly, but must not throw or wait for the thread that destroys it.
class Runtime {
 public:
  virtual ~Runtime() = default;

  [[nodiscard]] virtual Demand demand() = 0;

  /// The job's workers are to drain, move their results away and exit, so that the job ends by itself. It is asked
  /// once, and also applies to workers of that job that join later.
  virtual void retire(const std::string& job_id) = 0;

  /// Called at the start and whenever the overview changes.
  virtual void publish(const Overview& overview) = 0;

  virtual void warn(const std::string& message) = 0;

  /// Jobs are wanted, none of ours works or is on its way, and trying again is unlikely to help: whoever waits should
  /// get this as an error. The keeper still tries now and then while jobs are wanted, and calls this after each
  /// failure.
  virtual void fail(const std::string& reason) = 0;
};

}  // namespace weft::detail::slurm
