#include "launch/slurm/partition_defaults.hpp"

#include <algorithm>

#include "common/base/number.hpp"

namespace weft::detail::slurm {
namespace {

std::uint64_t default_per_gpu(const Partition& partition) {
  constexpr std::string_view key = "DefMemPerGPU=";
  const std::string defaults = partition.setting("JobDefaults");
  const std::size_t at = defaults.find(key);
  return at == std::string::npos ? 0 : leading_integer<std::uint64_t>(defaults.substr(at + key.size())).value_or(0);
}

}  // namespace

PartitionDefaults defaults_for(const Partition& partition, const std::optional<NodeType>& node,
                               const NodeRequest& requested) {
  PartitionDefaults defaults{.grace_time =
                                 std::chrono::seconds{whole_integer<int>(partition.setting("GraceTime")).value_or(0)}};
  if (!node) return defaults;
  // Slurm allocates whole cores, with all their hardware threads.
  const int cores = (std::max(requested.cpus, 1) + node->threads_per_core - 1) / node->threads_per_core;
  std::uint64_t cpus =
      requested.exclusive || partition.gives_whole_nodes() ? node->cpus : cores * node->threads_per_core;

  const std::uint64_t for_gpus = default_per_gpu(partition) * count_gpus(requested.gpus);
  const std::uint64_t for_cpus = parse_memory(partition.setting("DefMemPerCPU")).value_or(0) * cpus;
  const std::uint64_t for_node = parse_memory(partition.setting("DefMemPerNode")).value_or(0);
  defaults.memory_mib = for_gpus != 0 ? for_gpus : for_cpus != 0 ? for_cpus : for_node;
  if (defaults.memory_mib == 0) {
    // Without a default, a job may use the whole node's memory.
    defaults.memory_mib = node->memory_mib;
    cpus = node->cpus;
  }
  defaults.memory_mib = std::min(defaults.memory_mib, node->memory_mib);
  defaults.mib_per_cpu = defaults.memory_mib / cpus;
  return defaults;
}

}  // namespace weft::detail::slurm
