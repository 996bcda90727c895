#pragma once

#include <string>
#include <vector>

#include "worker/gpu/placement/placement.hpp"

namespace weft::detail::gpu {

/// The CPUs and NUMA node that the kernel really gave a process. The kernel may give fewer than requested without an
/// error.
struct Binding {
  std::vector<int> cpus{};
  int numa_node = -1;     ///< The preferred NUMA node for memory, or -1.
  std::string warning{};  ///< Not empty if `cpus` differ from the requested CPUs.
};

/// Binds every thread of this process to the placement's CPUs. The preferred NUMA node applies only to the calling
/// thread and the threads that it starts later, so call this early, and before opening a GPU. A failure only sets
/// `warning`.
Binding bind_process(const CpuPlacement& placement);

}  // namespace weft::detail::gpu
