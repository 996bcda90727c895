#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/gpu/driver/gpu_info.hpp"
#include "worker/gpu/placement/topology.hpp"

namespace weft::detail::gpu {

/// The CPUs and NUMA node on which one worker process should run.
struct CpuPlacement {
  std::vector<int> cpus{};  ///< Empty to keep the inherited affinity.
  int numa_node = -1;       ///< The NUMA node to take memory from if all of `cpus` are on one node, and otherwise -1.
  int share = 1;            ///< The worker's fair share of `cpus`, which is its default number of slots.
};

/// The CPUs that a process owns, and the workers among which to divide them.
struct PlacementRequest {
  std::vector<int> owned{};  ///< The CPUs in this process's affinity mask, in ascending order.
  /// All GPUs whose workers share the owned CPUs. Ranks with the same mask pass the same list and so get the same plan,
  /// from which each takes the entries of its own GPUs.
  std::vector<GpuInfo> gpus{};
  /// The number of CPU workers. By default, one for each NUMA node on which the GPU workers leave CPUs unused.
  std::optional<int> cpu_workers{};
};

struct PlacementPlan {
  std::vector<CpuPlacement> gpu_workers{};  ///< One for each GPU of the request, in the same order.
  std::vector<CpuPlacement> cpu_workers{};
  std::string warning{};  ///< The caller logs this once, if it is not empty.
};

/// Places each GPU worker near its GPU, and CPU workers on the remaining cores. It uses only owned CPUs, and does no
/// I/O.
[[nodiscard]] PlacementPlan plan_placement(const PlacementRequest& request, const Topology& topology);

/// Plans with this machine's topology. Without GPUs it does not load hwloc, and then binds no worker if there is only
/// one NUMA node.
[[nodiscard]] PlacementPlan plan_placement(const PlacementRequest& request);

}  // namespace weft::detail::gpu
