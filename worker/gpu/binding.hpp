#pragma once

#include <string>
#include <vector>

#include "worker/gpu/pinning.hpp"

namespace weft::detail::gpu {

/// What the kernel really gave, which can be less than was asked for with no error.
struct Binding {
  std::vector<int> cpus{};
  int numa_node = -1;     ///< The node that memory comes from first, if there is one.
  std::string warning{};  ///< Not empty if the CPUs are not those asked for.
};

/// Binds every thread of this process to the CPUs, and prefers the node for the memory of the calling thread and
/// those it starts later. So call it early, and before opening a card. A failure is only a warning.
Binding bind_process(const Placement& placement);

}  // namespace weft::detail::gpu
