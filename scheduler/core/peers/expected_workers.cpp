#include "scheduler/core/peers/expected_workers.hpp"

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

bool ExpectedWorkers::is_on_its_way(const ResourceSet& needs) const {
  if (has_pending_job(needs)) return true;
  return std::ranges::any_of(
      starting_, [&](const auto& worker) { return needs.allow(worker.first) && needs.fit(worker.second, {}); });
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
  return fits_no_pool(needs) ? capacity_.job_pools.describe() + " " + capacity_.note : capacity_.note;
}

}  // namespace weft::detail::scheduler
