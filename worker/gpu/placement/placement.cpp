#include "worker/gpu/placement/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/ranges.hpp"
#include "common/base/text.hpp"

namespace weft::detail::gpu {
namespace {

using Cores = std::vector<Core>;

bool overlaps(const Core& core, const std::vector<int>& sorted_cpus) {
  return std::ranges::any_of(core.cpus, [&](int cpu) { return std::ranges::binary_search(sorted_cpus, cpu); });
}

/// Returns the topology's cores restricted to the owned CPUs, followed by each owned CPU that the topology lacks.
Cores owned_cores(const Topology& topology, const std::vector<int>& owned) {
  std::set<int> left{owned.begin(), owned.end()};
  Cores cores;
  for (Core core : topology.cores) {
    std::erase_if(core.cpus, [&](int cpu) { return left.erase(cpu) == 0; });
    if (!core.cpus.empty()) cores.push_back(std::move(core));
  }
  for (const int cpu : left) cores.push_back({{cpu}});
  return cores;
}

CpuPlacement placement_on(const Cores& cores) {
  CpuPlacement placement{.numa_node = cores.empty() ? -1 : cores.front().numa_node};
  for (const Core& core : cores) {
    placement.cpus.insert(placement.cpus.end(), core.cpus.begin(), core.cpus.end());
    if (core.numa_node != placement.numa_node) placement.numa_node = -1;
  }
  std::ranges::sort(placement.cpus);
  placement.share = std::max(static_cast<int>(placement.cpus.size()), 1);
  return placement;
}

/// Splits the cores into `parts` even groups of neighbours. If there are too few cores, their hardware threads are
/// divided instead, and if there are too few of those, groups share them.
std::vector<Cores> partition(Cores cores, std::size_t parts) {
  if (cores.size() < parts) {
    Cores threads;
    for (const Core& core : cores) {
      for (const int cpu : core.cpus) threads.push_back({{cpu}, core.numa_node});
    }
    cores = std::move(threads);
  }
  std::vector<Cores> runs(parts);
  for (std::size_t part = 0; part < parts && !cores.empty(); ++part) {
    const std::size_t first = part * cores.size() / parts;
    const std::size_t end = std::max((part + 1) * cores.size() / parts, first + 1);
    runs[part].assign(cores.begin() + static_cast<long>(first), cores.begin() + static_cast<long>(end));
  }
  return runs;
}

Cores cores_among(Cores cores, const std::vector<int>& cpus) {
  std::erase_if(cores, [&](const Core& core) { return !overlaps(core, cpus); });
  return cores;
}

/// Divides up to `max_cores` of the free cores in `wanted` among the GPU workers in `members`. If none is free, those
/// workers share cores that are already assigned.
void assign_cores(const std::vector<std::size_t>& members, const Cores& wanted, std::size_t max_cores, Cores& free,
                  PlacementPlan& plan) {
  Cores taken = cores_among(free, placement_on(wanted).cpus);
  taken.resize(std::min(taken.size(), max_cores));
  const std::vector<int> cpus = placement_on(taken).cpus;
  std::erase_if(free, [&](const Core& core) { return overlaps(core, cpus); });
  const std::vector<Cores> runs = partition(taken.empty() ? wanted : taken, members.size());
  for (std::size_t i = 0; i < members.size(); ++i) plan.gpu_workers[members[i]] = placement_on(runs[i]);
}

std::string locality_warning(const std::vector<std::size_t>& far, const PlacementRequest& request,
                             const Topology& topology) {
  std::vector<std::string> gpus;
  for (const std::size_t i : far) {
    const std::string& id = request.gpus[i].pci_bus_id;
    gpus.push_back(fmt::format("{} is near CPUs {}", id, format_ranges(topology.near.at(id))));
  }
  return fmt::format(
      "this process owns CPUs {}, but GPU {}. Using the CPUs it owns: that works, though copies to and from the GPU "
      "may be slower. Submit with --gres-flags=enforce-binding, or --exclusive, to get near ones.",
      format_ranges(request.owned), joined(gpus, ", and GPU "));
}

/// Fills in `plan.gpu_workers`, and returns the cores that are left over.
Cores place_gpu_workers(const PlacementRequest& request, const Topology& topology, const Cores& owned,
                        PlacementPlan& plan) {
  std::map<std::vector<int>, std::vector<std::size_t>> by_cpus;
  std::vector<std::size_t> far;
  Cores unwanted = owned;
  for (std::size_t i = 0; i < request.gpus.size(); ++i) {
    const auto found = topology.near.find(request.gpus[i].pci_bus_id);
    // If the GPU's locality is unknown, all owned cores count as near.
    const std::vector<int> near =
        placement_on(found == topology.near.end() ? owned : cores_among(owned, found->second)).cpus;
    (near.empty() && !owned.empty() ? far : by_cpus[near]).push_back(i);
    std::erase_if(unwanted, [&](const Core& core) { return overlaps(core, near); });
  }
  // The GPUs with the fewest nearby CPUs choose first.
  std::vector<std::pair<std::vector<int>, std::vector<std::size_t>>> groups{by_cpus.begin(), by_cpus.end()};
  std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.first.size(); });

  const std::size_t gpus = request.gpus.size();
  const auto fair_share = [&](std::size_t members) { return std::max<std::size_t>(owned.size() * members / gpus, 1); };
  // A GPU keeps all of its nearby cores, unless a GPU without nearby cores would then get less than its fair share.
  const bool limit_to_fair_share = !far.empty() && unwanted.size() < fair_share(far.size());
  Cores free = owned;
  plan.gpu_workers.resize(gpus);
  for (const auto& [cpus, members] : groups) {
    assign_cores(members, cores_among(owned, cpus), limit_to_fair_share ? fair_share(members.size()) : owned.size(),
                 free, plan);
  }
  if (!far.empty()) {
    assign_cores(far, owned, std::max(fair_share(far.size()), far.size()), free, plan);
    plan.warning = locality_warning(far, request, topology);
  }
  return free;
}

/// Divides the cores among `count` CPU workers. Each worker is bound to the whole of every NUMA node that its part
/// overlaps, since within a node the kernel balances load better than a fixed split.
std::vector<CpuPlacement> place_cpu_workers(Cores cores, std::size_t count) {
  std::ranges::stable_sort(cores, {}, &Core::numa_node);
  std::vector<CpuPlacement> placements;
  for (const Cores& run : partition(cores, count)) {
    Cores nodes = cores;
    std::erase_if(
        nodes, [&](const Core& core) { return std::ranges::find(run, core.numa_node, &Core::numa_node) == run.end(); });
    placements.push_back(placement_on(nodes));
    placements.back().share = placement_on(run).share;
  }
  return placements;
}

}  // namespace

PlacementPlan plan_placement(const PlacementRequest& request, const Topology& topology) {
  PlacementPlan plan;
  const Cores owned = owned_cores(topology, request.owned);
  const Cores left = request.gpus.empty() ? owned : place_gpu_workers(request, topology, owned, plan);
  if (request.cpu_workers) {
    plan.cpu_workers =
        place_cpu_workers(left.empty() ? owned : left, static_cast<std::size_t>(std::max(*request.cpu_workers, 0)));
  } else {
    std::map<int, Cores> by_node;
    for (const Core& core : left) by_node[core.numa_node].push_back(core);
    for (const auto& [node, cores] : by_node) plan.cpu_workers.push_back(placement_on(cores));
  }
  return plan;
}

PlacementPlan plan_placement(const PlacementRequest& request) {
  if (request.gpus.empty()) {
    PlacementPlan plan = plan_placement(request, load_numa_nodes());
    for (CpuPlacement& placement : plan.cpu_workers) {
      if (placement.cpus == request.owned) placement = {.share = placement.share};
    }
    return plan;
  }
  std::vector<std::string> ids(request.gpus.size());
  std::ranges::transform(request.gpus, ids.begin(), &GpuInfo::pci_bus_id);
  return plan_placement(request, load_topology(ids));
}

}  // namespace weft::detail::gpu
