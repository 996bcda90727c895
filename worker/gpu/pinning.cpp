#include "worker/gpu/pinning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "worker/gpu/ranges.hpp"

namespace weft::detail::gpu {
namespace {

using Cores = std::vector<Core>;

bool touches(const Core& core, const std::vector<int>& sorted_cpus) {
  return std::ranges::any_of(core.cpus, [&](int cpu) { return std::ranges::binary_search(sorted_cpus, cpu); });
}

/// The topology's cores cut down to the owned CPUs, then any owned CPU that it does not know.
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

Placement placement_on(const Cores& cores) {
  Placement placement{.numa_node = cores.empty() ? -1 : cores.front().numa_node};
  for (const Core& core : cores) {
    placement.cpus.insert(placement.cpus.end(), core.cpus.begin(), core.cpus.end());
    if (core.numa_node != placement.numa_node) placement.numa_node = -1;
  }
  std::ranges::sort(placement.cpus);
  placement.share = std::max(static_cast<int>(placement.cpus.size()), 1);
  return placement;
}

/// Even runs of neighbouring cores. Too few cores are split into their threads, and too few threads are shared.
std::vector<Cores> cut(Cores cores, std::size_t parts) {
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
  std::erase_if(cores, [&](const Core& core) { return !touches(core, cpus); });
  return cores;
}

/// Gives `members` up to `most` of the free cores among `wanted`. If none is free, they share with those who came
/// first.
void deal(const std::vector<std::size_t>& members, const Cores& wanted, std::size_t most, Cores& free, PinPlan& plan) {
  Cores taken = cores_among(free, placement_on(wanted).cpus);
  taken.resize(std::min(taken.size(), most));
  const std::vector<int> cpus = placement_on(taken).cpus;
  std::erase_if(free, [&](const Core& core) { return touches(core, cpus); });
  const std::vector<Cores> runs = cut(taken.empty() ? wanted : taken, members.size());
  for (std::size_t i = 0; i < members.size(); ++i) plan.gpu_workers[members[i]] = placement_on(runs[i]);
}

std::string far_warning(const std::vector<std::size_t>& far, const PinRequest& request, const Topology& topology) {
  std::vector<std::string> cards;
  for (const std::size_t i : far) {
    const std::string& id = request.cards[i].pci_bus_id;
    cards.push_back(fmt::format("{} is near CPUs {}", id, format_ranges(topology.near.at(id))));
  }
  return fmt::format(
      "this process owns CPUs {}, but GPU {}. Using the CPUs it owns: that works, though copies to and from the card "
      "may be slower. Submit with --gres-flags=enforce-binding, or --exclusive, to get near ones.",
      format_ranges(request.owned), joined(cards, ", and GPU "));
}

/// Returns the cores that are left over.
Cores place_gpu_workers(const PinRequest& request, const Topology& topology, const Cores& owned, PinPlan& plan) {
  std::map<std::vector<int>, std::vector<std::size_t>> by_cpus;
  std::vector<std::size_t> far;
  Cores unwanted = owned;
  for (std::size_t i = 0; i < request.cards.size(); ++i) {
    const auto found = topology.near.find(request.cards[i].pci_bus_id);
    // Where the locality is unknown, no core is nearer than another.
    const std::vector<int> near =
        placement_on(found == topology.near.end() ? owned : cores_among(owned, found->second)).cpus;
    (near.empty() && !owned.empty() ? far : by_cpus[near]).push_back(i);
    std::erase_if(unwanted, [&](const Core& core) { return touches(core, near); });
  }
  // Those with the least choice go first.
  std::vector<std::pair<std::vector<int>, std::vector<std::size_t>>> groups{by_cpus.begin(), by_cpus.end()};
  std::ranges::stable_sort(groups, {}, [](const auto& group) { return group.first.size(); });

  const std::size_t cards = request.cards.size();
  const auto fair_share = [&](std::size_t members) { return std::max<std::size_t>(owned.size() * members / cards, 1); };
  // A card keeps all its near cores unless that would leave a far card short.
  const bool ration = !far.empty() && unwanted.size() < fair_share(far.size());
  Cores free = owned;
  plan.gpu_workers.resize(cards);
  for (const auto& [cpus, members] : groups) {
    deal(members, cores_among(owned, cpus), ration ? fair_share(members.size()) : owned.size(), free, plan);
  }
  if (!far.empty()) {
    deal(far, owned, std::max(fair_share(far.size()), far.size()), free, plan);
    plan.warning = far_warning(far, request, topology);
  }
  return free;
}

/// Each gets the whole of the NUMA nodes that its run touches: inside a node, the kernel balances better than we can.
std::vector<Placement> place_cpu_workers(Cores cores, std::size_t count) {
  std::ranges::stable_sort(cores, {}, &Core::numa_node);
  std::vector<Placement> placements;
  for (const Cores& run : cut(cores, count)) {
    Cores nodes = cores;
    std::erase_if(
        nodes, [&](const Core& core) { return std::ranges::find(run, core.numa_node, &Core::numa_node) == run.end(); });
    placements.push_back(placement_on(nodes));
    placements.back().share = placement_on(run).share;
  }
  return placements;
}

}  // namespace

PinPlan plan_pinning(const PinRequest& request, const Topology& topology) {
  PinPlan plan;
  const Cores owned = owned_cores(topology, request.owned);
  const Cores left = request.cards.empty() ? owned : place_gpu_workers(request, topology, owned, plan);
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

PinPlan plan_pinning(const PinRequest& request) {
  if (request.cards.empty()) {
    PinPlan plan = plan_pinning(request, load_numa_nodes());
    for (Placement& placement : plan.cpu_workers) {
      if (placement.cpus == request.owned) placement = {.share = placement.share};
    }
    return plan;
  }
  std::vector<std::string> ids(request.cards.size());
  std::ranges::transform(request.cards, ids.begin(), &Card::pci_bus_id);
  return plan_pinning(request, load_topology(ids));
}

}  // namespace weft::detail::gpu
