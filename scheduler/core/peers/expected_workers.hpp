#pragma once

#include <map>
#include <optional>
#include <string>

#include "scheduler/core/peers/job_pools.hpp"
#include "scheduler/core/peers/worker_set.hpp"

namespace weft::detail::scheduler {

/// What the scheduler's owner knows of workers that may join later.
struct ExpectedCapacity {
  JobPools job_pools{};
  bool others_may_join = true;  ///< Workers may join that are neither starting nor part of a job pool.
  std::string note{};           ///< A sentence to add to messages about missing workers.
};

/// The workers that have not joined yet, but are starting or could be started.
class ExpectedWorkers {
 public:
  explicit ExpectedWorkers(const WorkerSet& workers) : workers_{workers} {}

  void set_capacity(ExpectedCapacity capacity) { capacity_ = std::move(capacity); }
  /// Records that a worker of this name is starting or, without a capacity, that it no longer is.
  void set_starting(const std::string& name, std::optional<ResourceSet> capacity);

  [[nodiscard]] const ExpectedCapacity& capacity() const { return capacity_; }
  /// Whether tasks with these needs could run once the starting workers, or those of a Slurm job, have joined.
  [[nodiscard]] bool could_satisfy(const ResourceSet& needs) const;
  /// Whether a worker that fits these needs is starting, or belongs to a job that is already in Slurm's queue.
  [[nodiscard]] bool is_on_its_way(const ResourceSet& needs) const {
    return has_pending_job(needs) || is_starting(needs);
  }
  [[nodiscard]] bool is_starting(const ResourceSet& needs) const;
  /// Whether a task with these needs, if it goes on waiting for what it reserves, will get another job.
  [[nodiscard]] bool can_add_job(const ResourceSet& needs) const;
  /// Whether a job for these needs waits for Slurm. That time does not count towards a timeout.
  [[nodiscard]] bool has_pending_job(const ResourceSet& needs) const;
  /// Why no job will come for these needs although they fit a pool. Empty if one may.
  [[nodiscard]] std::string job_failure(const ResourceSet& needs) const;
  /// Whether there are job pools, and the workers of each are too small for these needs.
  [[nodiscard]] bool fits_no_pool(const ResourceSet& needs) const;
  /// What to tell a user whose task has no worker: the capacity's note, after why no job pool can help, if so.
  [[nodiscard]] std::string note_for(const ResourceSet& needs) const;

 private:
  const WorkerSet& workers_;

  ExpectedCapacity capacity_;
  std::map<std::string, ResourceSet> starting_;
};

}  // namespace weft::detail::scheduler
