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
  if (capacity_.job_worker && needs.fit(*capacity_.job_worker, {})) return true;
  const std::size_t wanted = std::max(1U, needs.gang);
  std::size_t count = 0;
  for (auto worker = starting_.begin(); worker != starting_.end() && count < wanted; ++worker)
    count += needs.allow(worker->first) && needs.fit(worker->second, {});
  return count > 0 && workers_.has_capable(needs, wanted - count);
}

bool ExpectedWorkers::is_on_its_way(const ResourceSet& needs) const {
  if (capacity_.jobs_pending && capacity_.job_worker && needs.fit(*capacity_.job_worker, {})) return true;
  return std::ranges::any_of(
      starting_, [&](const auto& worker) { return needs.allow(worker.first) && needs.fit(worker.second, {}); });
}

}  // namespace weft::detail::scheduler
