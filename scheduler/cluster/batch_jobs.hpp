#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/time.hpp"
#include "scheduler/cluster/autoscaling.hpp"

namespace weft::detail::scheduler {

/// What the scheduler knows about the autoscalers' Slurm jobs: each autoscaler's latest status, and a record for each
/// job whose supervisor has connected or that has been retired. Without an autoscaler it stays empty.
class BatchJobs {
 public:
  struct Job {
    Time last_busy{};
    std::uint64_t finished_by_former_workers = 0;  ///< Tasks finished by workers of the job that have gone.
    std::uint64_t finished = 0;                    ///< Tasks finished by all its workers, at the last `observe`.
    bool retired = false;
  };

  /// What a job's workers have at one moment.
  enum class Work : std::uint8_t {
    none,
    dispensable,  ///< Only tasks that a present worker of a cheaper pool could do.
    needed,
  };

  void set_status(AutoscalerStatus status);
  /// Starts a record for the job, if there is an autoscaler. Returns whether the job has been retired.
  [[nodiscard]] bool on_supervisor_joined(const std::string& job, Time now);
  void on_worker_left(const std::string& job, std::uint64_t tasks_finished);
  void retire(const std::string& job, Time now);
  /// Takes a sample of a job that has a record, and returns how long the job has been idle.
  [[nodiscard]] Duration observe(const std::string& job, std::uint64_t tasks_finished, Work work, Time now);
  /// Takes the capacity of one of the pool's workers, which shows what its jobs really get.
  void observe_worker(std::size_t pool, const ResourceSet& capacity);
  /// Returns whether `pools` or a job has changed since the last call.
  [[nodiscard]] bool take_changed() { return std::exchange(changed_, false); }

  [[nodiscard]] bool has_autoscaler() const { return !statuses_.empty(); }
  [[nodiscard]] const std::vector<AutoscalerStatus>& statuses() const { return statuses_; }
  /// The pools of `statuses`, with the best knowledge of their workers' memory.
  [[nodiscard]] const JobPools& pools() const { return pools_; }
  /// The index of the pool that lists the job, if one does.
  [[nodiscard]] std::optional<std::size_t> pool_of(const std::string& job) const;
  /// Null if no pool lists the job.
  [[nodiscard]] const AutoscalerStatus::Job* find(const std::string& job) const;
  /// Since the last `observe` that found the job busy. Zero for a job without a record.
  [[nodiscard]] Duration idle_time(const std::string& job, Time now) const;
  [[nodiscard]] bool is_suspended(const std::string& job) const;
  [[nodiscard]] bool any_pending() const;
  /// Whether an autoscaler has given up, and no other has a job on its way.
  [[nodiscard]] bool has_failed() const;
  /// Whether workers may join that `pools` does not describe. Whoever describes several pools has described them all.
  [[nodiscard]] bool others_may_join() const;
  /// The capacity of a worker of a new job: one with a GPU if any pool has those. There must be an autoscaler.
  [[nodiscard]] const ResourceSet& best_worker() const;
  [[nodiscard]] const std::map<std::string, Job>& records() const { return records_; }

  /// Why pools have failed. Empty if none has.
  [[nodiscard]] std::string describe_failures() const;
  /// Why the pools that have not failed have fewer jobs than they should. May be empty.
  [[nodiscard]] std::string describe_obstacles() const;
  /// Describes the jobs for a user who is waiting for workers. There must be an autoscaler.
  [[nodiscard]] std::string describe() const;

 private:
  Job& record_of(const std::string& job, Time now) { return records_.try_emplace(job, Job{now}).first->second; }
  void rebuild_pools();
  /// Puts the pool's name before a text that is not empty, if there are several pools.
  [[nodiscard]] std::string about_pool(const JobPool& pool, const std::string& text) const;

  std::vector<AutoscalerStatus> statuses_;
  /// For each pool, the most of each resource that any of its workers has had. Empty until one has joined.
  std::vector<std::optional<ResourceSet>> seen_;
  JobPools pools_;
  /// For each listed job: the index of its pool, and its index among that pool's jobs.
  std::map<std::string, std::pair<std::size_t, std::size_t>> listed_;
  std::map<std::string, Job> records_;
  bool changed_ = false;
};

}  // namespace weft::detail::scheduler
