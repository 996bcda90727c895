#include "scheduler/core/peers/job_pools.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::scheduler {
namespace {

using Kind = JobPools::Kind;

constexpr double gibibyte = 1 << 30;
constexpr double large_memory_ratio = 1.5;
// Sites weigh what they bill differently. These weights only order the pools of one kind.
constexpr double bytes_per_billed_core = 4 * gibibyte;
constexpr double billed_cores_per_gpu = 32;

double bytes_per_core(const JobPool& pool) {
  if (pool.memory_per_core != 0) return static_cast<double>(pool.memory_per_core);
  return static_cast<double>(pool.worker.memory) / pool.worker.cpus;
}

double job_cost(const JobPool& pool) {
  const double cores = pool.worker.cpus * (1 + bytes_per_core(pool) / bytes_per_billed_core);
  return pool.workers_per_job * (cores + pool.worker.gpus * billed_cores_per_gpu);
}

bool has_special_resource(const JobPool& pool, const std::vector<JobPool>& all) {
  return std::ranges::any_of(pool.worker.resources, [&](const auto& entry) {
    return std::ranges::any_of(all,
                               [&](const JobPool& other) { return !other.worker.resources.contains(entry.first); });
  });
}

/// The memory for each core against which pools count as large. A first pool of wide jobs with a usual amount of memory
/// is the user's main one, and a small, leaner pool beside it must not take all plain tasks away from it.
double ordinary_bytes_per_core(const std::vector<JobPool>& all) {
  constexpr std::uint64_t min_main_cores = 16;
  constexpr double max_main_bytes_per_core = 8 * gibibyte;
  double least = std::numeric_limits<double>::infinity();
  for (const JobPool& pool : all) {
    if (pool.worker.gpus != 0 || has_special_resource(pool, all)) continue;
    const bool is_wide = std::uint64_t{pool.worker.cpus} * pool.workers_per_job >= min_main_cores;
    if (&pool == &all.front() && is_wide && bytes_per_core(pool) <= max_main_bytes_per_core)
      return bytes_per_core(pool);
    least = std::min(least, bytes_per_core(pool));
  }
  return least;
}

Kind kind_of(const JobPool& pool, const std::vector<JobPool>& all) {
  if (pool.worker.gpus != 0) return Kind::gpu;
  if (bytes_per_core(pool) > large_memory_ratio * ordinary_bytes_per_core(all)) return Kind::large_memory;
  return has_special_resource(pool, all) ? Kind::resources : Kind::ordinary;
}

std::string describe_worker(ResourceSet worker) {
  if (worker.memory == JobPool::unknown_memory) worker.memory = 0;
  return worker.text();
}

}  // namespace

std::string JobPool::describe_job() const {
  return fmt::format("{} with {}{}", counted(workers_per_job, "worker"), describe_worker(worker),
                     workers_per_job == 1 ? "" : " each");
}

JobPools::JobPools(std::vector<JobPool> pools) : pools_{std::move(pools)}, by_cost_(pools_.size()) {
  for (JobPool& pool : pools_) {
    // A site may give a job more than the default. So that is trusted only where there is a choice to make.
    if (pool.worker.memory == JobPool::unknown_memory && pool.default_memory != 0 && pools_.size() > 1)
      pool.worker.memory = pool.default_memory;
  }
  for (const JobPool& pool : pools_) kinds_.push_back(kind_of(pool, pools_));
  std::iota(by_cost_.begin(), by_cost_.end(), 0);
  std::ranges::stable_sort(by_cost_, {}, [&](std::size_t i) {
    const bool is_known = pools_[i].worker.memory != JobPool::unknown_memory;
    return std::pair{kinds_[i], is_known || i == 0 ? job_cost(pools_[i]) : std::numeric_limits<double>::infinity()};
  });
}

std::vector<std::size_t> JobPools::candidates(const ResourceSet& needs) const {
  std::vector<std::size_t> fitting;
  for (const std::size_t index : by_cost_) {
    if (!fitting.empty() && kinds_[index] != kinds_[fitting.front()]) break;
    // A later pool about whose memory nothing is known could be a large one, so it takes no other pool's overflow.
    if (!fitting.empty() && index != 0 && pools_[index].worker.memory == JobPool::unknown_memory) continue;
    if (needs.fit(pools_[index].worker, {})) fitting.push_back(index);
  }
  const auto is_too_short = [&](std::size_t index) { return pools_[index].work_time < needs.duration; };
  if (!std::ranges::all_of(fitting, is_too_short)) std::erase_if(fitting, is_too_short);
  return fitting;
}

const char* JobPools::kind_name(std::size_t index) const {
  constexpr std::array names{"", "named resources", "large memory", "GPU"};
  return names.at(number(kinds_[index]));
}

std::string JobPools::describe() const {
  std::vector<std::string> items;
  items.reserve(pools_.size());
  for (const JobPool& pool : pools_)
    items.push_back(fmt::format("of pool {} has {}", pool.name, describe_worker(pool.worker)));
  return fmt::format("A worker {}.", joined(items, "; one "));
}

}  // namespace weft::detail::scheduler
