#pragma once

#include <map>
#include <string>
#include <vector>

namespace weft::detail::gpu {

/// A physical CPU core.
struct Core {
  std::vector<int> cpus;  ///< The kernel's numbers of the core's hardware threads.
  int numa_node = -1;     ///< The kernel's number of the core's NUMA node, or -1.
};

/// The layout of the whole node, including CPUs that the job does not own.
struct Topology {
  std::vector<Core> cores{};                       ///< Physically neighbouring cores are adjacent.
  std::map<std::string, std::vector<int>> near{};  ///< The CPUs near each requested PCI id that was found.
};

/// Loads the topology with hwloc, which reads HWLOC_XMLFILE if that is set. On failure the topology is empty, which
/// `plan_placement` accepts.
[[nodiscard]] Topology load_topology(const std::vector<std::string>& pci_bus_ids);

/// Loads only the CPUs of each NUMA node, treating each CPU as a core. CPU workers need no more, and reading the sysfs
/// folder `nodes` takes microseconds where hwloc takes tens of milliseconds. hwloc's variables still override it.
[[nodiscard]] Topology load_numa_nodes(const std::string& nodes = "/sys/devices/system/node");

}  // namespace weft::detail::gpu
