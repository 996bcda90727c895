#include "common/protocol/task_policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include <weft/error.hpp>

#include "common/base/never_destroyed.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail {
namespace {

std::int64_t amount_of(const ResourceSet& needs, const std::string& resource) {
  const auto found = needs.resources.find(resource);
  return found == needs.resources.end() ? 0 : found->second;
}

bool gpu_fits(const ResourceSet& needs, const ResourceSet& capacity, const ResourceSet& taken) {
  if (needs.gpus == 0) return true;
  if (std::uint64_t{needs.gpus} + taken.gpus > capacity.gpus) return false;
  if (!needs.shares_gpu()) return taken.gpu_memory == 0;
  return capacity.gpu_memory == 0 || needs.gpu_memory + taken.gpu_memory <= capacity.gpu_memory;
}

// Keeps the three highest bits.
template <class Number>
Number rounded_down(Number amount) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(amount))) - 3);
  return amount >> dropped << dropped;
}

}  // namespace

bool ResourceSet::fit(const ResourceSet& capacity, const ResourceSet& taken) const {
  return cpus <= capacity.cpus && (actor_cpus == 0 || std::uint64_t{actor_cpus} + taken.actor_cpus <= capacity.cpus) &&
         gpu_fits(*this, capacity, taken) && memory <= capacity.memory - taken.memory &&
         std::all_of(resources.begin(), resources.end(), [&](const auto& entry) {
           return entry.second <= amount_of(capacity, entry.first) - amount_of(taken, entry.first);
         });
}

ResourceSet ResourceSet::without_gpu() const {
  ResourceSet rest = *this;
  rest.gpus = 0;
  rest.gpu_memory = 0;
  return rest;
}

ResourceSet ResourceSet::size_class() const {
  ResourceSet rounded = *this;
  rounded.memory = rounded_down(memory);
  rounded.gpu_memory = rounded_down(gpu_memory);
  rounded.duration = Duration{rounded_down(duration.count())};
  for (auto& [name, amount] : rounded.resources) amount = rounded_down(amount);
  return rounded;
}

bool ResourceSet::allow(const std::string& worker) const {
  return workers.empty() || std::binary_search(workers.begin(), workers.end(), worker);
}

void ResourceSet::reserve(const ResourceSet& more) {
  if (!more.shares_gpu()) gpus += more.gpus;
  gpu_memory += more.gpu_memory;
  memory += more.memory;
  actor_cpus += more.actor_cpus;
  for (const auto& [name, amount] : more.resources) resources[name] += amount;
}

void ResourceSet::unreserve(const ResourceSet& less) {
  if (!less.shares_gpu()) gpus -= less.gpus;
  gpu_memory -= less.gpu_memory;
  memory -= less.memory;
  actor_cpus -= less.actor_cpus;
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
  if (gpus != 0) parts.push_back(counted(gpus, "gpu") + (shares_gpu() ? " with " + format_bytes(gpu_memory) : ""));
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

const TaskPolicyPtr& actor_call_policy() {
  struct Shared {
    TaskPolicy policy{.needs = {.cpus = 0}, .actor_role = ActorRole::call};
    // The pointer owns nothing, so threads that copy it do not contend for a reference count.
    TaskPolicyPtr pointer{TaskPolicyPtr{}, &policy};
  };
  return never_destroyed<Shared>().pointer;
}

TaskPolicyPtr with_shared_parts(const TaskPolicyPtr& policy, SharedParts parts) {
  if (policy_of(policy).shared_parts == parts) return policy;
  TaskPolicy changed = policy_of(policy);
  changed.shared_parts = std::move(parts);
  return std::make_shared<const TaskPolicy>(std::move(changed));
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

const TaskPolicy& default_policy() { return never_destroyed<TaskPolicy>(); }

}  // namespace weft::detail
