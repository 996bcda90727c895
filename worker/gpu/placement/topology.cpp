#include "worker/gpu/placement/topology.hpp"

#include <hwloc.h>

#include <memory>

#include "common/base/ranges.hpp"
#include "common/os/process.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::gpu {
namespace {

std::vector<int> numbers_in(hwloc_const_bitmap_t set) {
  std::vector<int> numbers;
  for (int i = hwloc_bitmap_first(set); i >= 0; i = hwloc_bitmap_next(set, i)) numbers.push_back(i);
  return numbers;
}

}  // namespace

Topology load_topology(const std::vector<std::string>& pci_bus_ids) {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return {};
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner{machine, hwloc_topology_destroy};
  hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // These hwloc components are disabled: x86 would migrate this thread over every CPU, pci only adds names to what
  // sysfs gives, and the others would start GPU drivers in this process.
  for (const char* component : {"x86", "pci", "cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  if (!pci_bus_ids.empty()) hwloc_topology_set_type_filter(machine, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(machine) != 0) return {};

  Topology topology;
  const int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
  for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_by_depth(machine, depth, core)) != nullptr;) {
    topology.cores.push_back({numbers_in(core->cpuset), hwloc_bitmap_first(core->nodeset)});
  }
  for (const std::string& id : pci_bus_ids) {
    if (hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(machine, id.c_str())) {
      topology.near[id] = numbers_in(hwloc_get_non_io_ancestor_obj(machine, device)->cpuset);
    }
  }
  return topology;
}

Topology load_numa_nodes(const std::string& nodes) {
  if (environment_variable("HWLOC_XMLFILE") || environment_variable("HWLOC_SYNTHETIC")) return load_topology({});
  Topology topology;
  for (const int node : parse_ranges(read_system_file(nodes + "/has_cpu"))) {
    for (const int cpu : parse_ranges(read_system_file(nodes + "/node" + std::to_string(node) + "/cpulist"))) {
      topology.cores.push_back({{cpu}, node});
    }
  }
  return topology;
}

}  // namespace weft::detail::gpu
