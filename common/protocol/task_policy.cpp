#include "common/protocol/task_policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail {
namespace {

std::int64_t amount_of(const ResourceSet& needs, const std::string& resource) {
  const auto found = needs.resources.find(resource);
  return found == needs.resources.end() ? 0 : found->second;
}

}  // namespace

bool ResourceSet::fit(const ResourceSet& capacity, const ResourceSet& taken) const {
  return cpus <= capacity.cpus && (gpus == 0 || std::uint64_t{gpus} + taken.gpus <= capacity.gpus) &&
         memory <= capacity.memory - taken.memory &&
         std::all_of(resources.begin(), resources.end(), [&](const auto& entry) {
           return entry.second <= amount_of(capacity, entry.first) - amount_of(taken, entry.first);
         });
}

bool ResourceSet::allow(const std::string& worker) const {
  return workers.empty() || std::binary_search(workers.begin(), workers.end(), worker);
}

void ResourceSet::reserve(const ResourceSet& more) {
  gpus += more.gpus;
  memory += more.memory;
  for (const auto& [name, amount] : more.resources) resources[name] += amount;
}

void ResourceSet::unreserve(const ResourceSet& less) {
  gpus -= less.gpus;
  memory -= less.memory;
  for (const auto& [name, amount] : less.resources) {
    const std::int64_t left = resources[name] -= amount;
    if (left == 0) resources.erase(name);
  }
}

void ResourceSet::set_resource(const std::string& name, double amount) {
  if (name.empty() || !(amount >= 0 && amount <= 1e12)) {
    throw Error{
        fmt::format("the resource '{}' with amount {} makes no sense. Give it a name, and an amount from 0 to 1e12.",
                    name, amount)};
  }
  if (amount == 0)
    resources.erase(name);
  else
    resources[name] = std::max<std::int64_t>(1, std::llround(amount * resource_unit));
}

std::string ResourceSet::text() const {
  std::vector<std::string> parts;
  if (cpus != 0) parts.push_back(counted(cpus, "cpu"));
  if (gpus != 0) parts.push_back(counted(gpus, "gpu"));
  if (memory != 0) parts.push_back(format_bytes(memory) + " of memory");
  for (const auto& [name, amount] : resources) {
    parts.push_back(fmt::format("{}={}", name, static_cast<double>(amount) / resource_unit));
  }
  if (!workers.empty()) parts.push_back("a worker named " + shortened(joined(workers, " or "), 200));
  return gang == 0 ? joined(parts) : fmt::format("{} at once, each with {}", counted(gang, "worker"), joined(parts));
}

std::string ResourceSet::too_many_gpus() const {
  return fmt::format(
      "asks for {0} GPUs and can never start, since each worker has one. To use {0} GPUs together, run a gang of {0} "
      "tasks with one each: client.with({{.gpus = 1}}).gang(function, shards).",
      gpus);
}

TaskPolicyPtr SetupPolicyCache::with_setup(TaskPolicyPtr policy, TaskId setup) {
  if (policy_of(policy).setup == setup) return policy;
  if (!made_ || policy != given_ || made_->setup != setup) {
    TaskPolicy changed = policy_of(policy);
    changed.setup = setup;
    made_ = std::make_shared<const TaskPolicy>(std::move(changed));
    given_ = std::move(policy);
  }
  return made_;
}

const TaskPolicy& default_policy() {
  static const auto* const defaults = new TaskPolicy;  // Threads may read it while the process exits.
  return *defaults;
}

}  // namespace weft::detail
