#include "scheduler/core/peers/expected_workers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace weft::detail::scheduler {

void ExpectedWorkers::set_starting(const std::string& name, std::optional<ResourceSet> capacity) {
  if (capacity)
    starting_[name] = std::move(*capacity);
  else
    starting_.erase(name);
}

bool ExpectedWorkers::could_satisfy(const ResourceSet& needs) const {
  if (!capacity_.job_pools.candidates(needs).empty()) return true;
  const std::size_t wanted = std::max(1U, needs.gang);
  std::size_t count = 0;
  for (auto worker = starting_.begin(); worker != starting_.end() && count < wanted; ++worker)
    count += needs.allow(worker->first) && needs.fit(worker->second, {});
  return count > 0 && workers_.has_capable(needs, wanted - count);
}

bool ExpectedWorkers::is_starting(const ResourceSet& needs) const {
  return std::ranges::any_of(
      starting_, [&](const auto& worker) { return needs.allow(worker.first) && needs.fit(worker.second, {}); });
}

bool ExpectedWorkers::can_add_job(const ResourceSet& needs) const {
  const JobPools& pools = capacity_.job_pools;
  return needs.reserves() && needs.workers.empty() &&
         std::ranges::any_of(pools.candidates(needs), [&](std::size_t index) { return pools[index].has_room; });
}

bool ExpectedWorkers::has_pending_job(const ResourceSet& needs) const {
  return std::ranges::any_of(capacity_.job_pools.all(),
                             [&](const JobPool& pool) { return pool.any_pending && needs.fit(pool.worker, {}); });
}

std::string ExpectedWorkers::job_failure(const ResourceSet& needs) const {
  std::string failure;
  for (const std::size_t index : capacity_.job_pools.candidates(needs)) {
    const JobPool& pool = capacity_.job_pools[index];
    if (pool.can_grow()) return {};
    if (failure.empty()) failure = pool.failure;
  }
  return failure;
}

bool ExpectedWorkers::fits_no_pool(const ResourceSet& needs) const {
  return capacity_.job_pools.size() != 0 && capacity_.job_pools.candidates(needs).empty();
}

std::string ExpectedWorkers::note_for(const ResourceSet& needs) const {
  const JobPools& pools = capacity_.job_pools;
  if (fits_no_pool(needs)) return pools.describe() + " " + capacity_.note;
  const std::vector<std::size_t> candidates = pools.candidates(needs);
  if (candidates.empty() || std::ranges::any_of(candidates, [&](std::size_t i) { return pools[i].max_jobs > 0; }))
    return capacity_.note;
  return fmt::format("It would grow pool {}, which may have no job: raise its range with --adapt or adapt(). {}",
                     pools[candidates.front()].name, capacity_.note);
}

}  // namespace weft::detail::scheduler
