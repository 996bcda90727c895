#include "worker/gpu/placement/binding.hpp"

#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>

#include "common/base/number.hpp"
#include "common/base/ranges.hpp"
#include "common/os/affinity.hpp"
#include "common/os/limits.hpp"

// Binding uses system calls instead of hwloc. hwloc would have to load the topology again in every worker, and with a
// topology from HWLOC_XMLFILE it reports success but binds nothing.
namespace weft::detail::gpu {
namespace {

constexpr int max_nodes = 1 << 10;
constexpr int word_bits = sizeof(unsigned long) * CHAR_BIT;
using NodeMask = std::array<unsigned long, max_nodes / word_bits>;

/// Binds every thread of this process to `cpus`. Returns an errno value, or zero.
int bind_threads(const std::vector<int>& cpus) {
  if (!set_affinity(cpus)) return errno;
  // The program may have started threads before weft::init. A thread that has exited since is not an error.
  std::error_code error;
  for (std::filesystem::directory_iterator entry{"/proc/self/task", error}; !error && entry != end(entry);
       entry.increment(error)) {
    if (const auto thread = whole_integer<pid_t>(entry->path().filename().native())) {
      set_affinity(cpus, *thread);
    }
  }
  return 0;
}

Binding read_binding() {
  NodeMask nodes{};
  ::syscall(SYS_get_mempolicy, nullptr, nodes.data(), long{max_nodes}, nullptr, 0L);
  std::vector<int> preferred;
  for (int node = 0; node < max_nodes; ++node) {
    if ((nodes[node / word_bits] >> node % word_bits & 1) != 0) preferred.push_back(node);
  }
  return {.cpus = affinity_of(), .numa_node = preferred.size() == 1 ? preferred.front() : -1};
}

}  // namespace

Binding bind_process(const CpuPlacement& placement) {
  if (placement.cpus.empty()) return read_binding();
  const int failure = bind_threads(placement.cpus);
  if (failure == 0 && placement.numa_node >= 0 && placement.numa_node < max_nodes) {
    // The NUMA node is preferred, not required, so that a full node does not kill the worker. Containers often forbid
    // this call. That deserves no warning, since pages still come from near the CPU that first touches them.
    NodeMask node{};
    node[placement.numa_node / word_bits] = 1UL << placement.numa_node % word_bits;
    ::syscall(SYS_set_mempolicy, MPOL_PREFERRED, node.data(), long{max_nodes});
  }
  Binding binding = read_binding();
  if (binding.cpus != placement.cpus) {
    binding.warning = fmt::format(
        "this worker could not be bound to CPUs {}: {}. It carries on with CPUs {}; `weft doctor` shows which the job "
        "owns.",
        format_ranges(placement.cpus), failure != 0 ? error_text(failure) : "the kernel gave only some",
        format_ranges(binding.cpus));
  }
  return binding;
}

}  // namespace weft::detail::gpu
