#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/cluster/autoscaling.hpp"
#include "scheduler/core/records/peer.hpp"

namespace weft::detail::scheduler {

/// Adds up the work of the cluster at one moment, and divides it among the job pools. Call `add_worker` for every
/// worker, then `add_ready` for each group of ready tasks, and then `finish`.
///
/// Plain tasks run on any worker, but they count only toward the pools that they may grow. The results of an idle job
/// count toward the cheapest pool. A GPU or large-memory job is therefore wanted only for as long as something needs
/// it.
///
/// An actor counts by what it reserves, and by its calls. Neither asks for more than the worker that it is on, since
/// another job would not relieve that worker of it.
class PoolDemand {
 public:
  /// What is known of a worker beyond its state.
  struct WorkerSample {
    std::optional<std::size_t> pool;   ///< Empty for a worker outside the autoscalers' jobs.
    std::optional<Duration> job_idle;  ///< Empty if the job stays however idle it is.
    std::uint64_t resident_bytes;
  };
  /// How far a worker's job is needed.
  struct WorkerUse {
    bool has_own_tasks = false;     ///< The worker has tasks that need a pool like its own.
    bool has_other_tasks = false;   ///< It has only tasks that cheaper pools could take.
    bool results_can_move = false;  ///< Its job is done with its results, and the cheapest pool has room for them.
  };

  /// There must be a pool. `pools` and `statuses` must outlive this object.
  PoolDemand(const JobPools& pools, const std::vector<AutoscalerStatus>& statuses, Time now);

  WorkerUse add_worker(const WorkerState& worker, const WorkerSample& sample);
  /// `lacks_resources` means that the tasks wait for something other than slots.
  void add_ready(const ResourceSet& needs, std::uint64_t slots, bool lacks_resources);
  void add_ready_actors(const ResourceSet& needs, std::uint64_t count);
  /// One demand for each pool, without its jobs and hosts.
  [[nodiscard]] std::vector<WorkerDemand> finish();

  [[nodiscard]] bool has_worker_for_plain_tasks() const { return has_worker_for_plain_tasks_; }
  [[nodiscard]] bool has_worker_in_cheapest_pool() const { return has_worker_in_cheapest_pool_; }

 private:
  using Candidates = std::vector<std::size_t>;

  /// Memory is summed over a pool's workers, because while some of them have room, another job would not help.
  struct Memory {
    double resident = 0;
    double threshold = 0;
    double slots_for_results = 0;  ///< The slots of as many workers as the stored results would fill to the threshold.
  };
  struct ReadyGroup {
    Candidates candidates;
    std::uint64_t slots;
  };

  [[nodiscard]] bool takes_plain_tasks(std::size_t pool) const;
  [[nodiscard]] std::uint64_t slots_of_own_tasks(const WorkerState& worker) const;
  [[nodiscard]] bool add_results(const WorkerState& worker, std::size_t pool, bool is_done);
  void spread(const Candidates& candidates, std::uint64_t slots);
  void flag_shortage(const Candidates& candidates);

  const JobPools& pools_;
  const std::vector<AutoscalerStatus>& statuses_;
  Time now_;
  Candidates plain_candidates_;
  std::vector<WorkerDemand> demands_;
  std::vector<Memory> memory_;
  std::vector<ReadyGroup> ready_;  ///< The groups whose candidates differ from those of plain tasks.
  std::uint64_t plain_slots_ = 0;
  std::uint64_t slots_outside_jobs_ = 0;
  bool has_worker_for_plain_tasks_ = false;
  bool has_worker_in_cheapest_pool_ = false;
};

}  // namespace weft::detail::scheduler
