#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "common/protocol/task_policy.hpp"

namespace weft::detail::scheduler {

/// The Slurm jobs of one shape, which one autoscaler submits.
struct JobPool {
  /// The memory of a worker whose job asks for none. It fits every task.
  static constexpr std::uint64_t unknown_memory = std::numeric_limits<std::uint64_t>::max();
  /// Stands in for the memory of a pool about which nothing is known.
  static constexpr std::uint64_t typical_memory_per_core = std::uint64_t{2} << 30;

  std::string name{};
  ResourceSet worker{.memory = unknown_memory};  ///< The capacity of each worker of a new job.
  int workers_per_job = 1;
  Duration work_time = forever;  ///< From the start of a job until its workers drain.
  int max_jobs = 0;
  bool any_pending = false;  ///< A job is queued or suspended, so workers can be expected.
  std::string failure{};     ///< If not empty, why no worker will come.
  bool has_room = false;     ///< Another job would be submitted if tasks needed it.
  /// If the jobs ask for no memory: what the partition's default would give each worker. Zero if that is unknown.
  std::uint64_t default_memory = 0;
  /// If not zero, this decides the pool's kind and cost instead of `worker.memory`. A job that gets a whole node's
  /// memory without asking for it is no large-memory job.
  std::uint64_t memory_per_core = 0;

  [[nodiscard]] bool can_grow() const { return max_jobs > 0 && failure.empty(); }
  /// Such as "4 workers with 8 cpus, 1 gpu each".
  [[nodiscard]] std::string describe_job() const;
};

/// Chooses the job pools that a waiting task may grow.
///
/// A task grows only pools of the cheapest kind that fits it. It rather waits for those than starts a job with GPUs or
/// memory that it does not need.
class JobPools {
 public:
  /// From the cheapest to the dearest.
  enum class Kind : std::uint8_t {
    ordinary,
    resources,     ///< Its workers offer a named resource that another pool lacks.
    large_memory,  ///< It has over 1.5 times the memory for each core that an ordinary pool has.
    gpu,
  };

  JobPools() = default;
  explicit JobPools(std::vector<JobPool> pools);

  /// The indexes of the pools to grow for these needs, cheapest job first. Empty if no pool fits. If the needs have a
  /// duration, pools whose jobs are too short for it are left out, unless all are.
  [[nodiscard]] std::vector<std::size_t> candidates(const ResourceSet& needs) const;

  [[nodiscard]] const std::vector<JobPool>& all() const { return pools_; }
  [[nodiscard]] const JobPool& operator[](std::size_t index) const { return pools_[index]; }
  [[nodiscard]] std::size_t size() const { return pools_.size(); }
  /// Such as "GPU". It is empty for an ordinary pool.
  [[nodiscard]] const char* kind_name(std::size_t index) const;
  /// A sentence that lists what the workers of each pool have.
  [[nodiscard]] std::string describe() const;

 private:
  std::vector<JobPool> pools_;
  std::vector<Kind> kinds_;
  std::vector<std::size_t> by_cost_;  ///< Indexes, ordered by kind and then by the cost of one job.
};

}  // namespace weft::detail::scheduler
