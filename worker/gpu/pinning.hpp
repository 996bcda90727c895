#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/gpu/card.hpp"
#include "worker/gpu/topology.hpp"

namespace weft::detail::gpu {

/// Where one worker process goes.
struct Placement {
  std::vector<int> cpus{};  ///< Empty: wherever it is.
  int numa_node = -1;       ///< The node to take memory from, if all its CPUs are on one.
  int share = 1;            ///< How many of the CPUs are its fair share, and so its slots.
};

struct PinRequest {
  std::vector<int> owned{};  ///< The affinity mask, ascending.
  /// All the cards whose workers share those CPUs. Ranks with one mask pass the same list, and so get the same plan,
  /// from which each takes the entries of its own cards.
  std::vector<Card> cards{};
  /// Unset: one for each NUMA node on which the cards leave CPUs over.
  std::optional<int> cpu_workers{};
};

struct PinPlan {
  std::vector<Placement> gpu_workers{};  ///< One for each card, in order.
  std::vector<Placement> cpu_workers{};
  std::string warning{};  ///< To be logged once, if not empty.
};

/// Never names a CPU that is not owned. It does no I/O.
[[nodiscard]] PinPlan plan_pinning(const PinRequest& request, const Topology& topology);

/// The same for this machine. With no card it skips hwloc, and on one NUMA node it then binds nobody.
[[nodiscard]] PinPlan plan_pinning(const PinRequest& request);

}  // namespace weft::detail::gpu
