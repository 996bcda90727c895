#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/slurm/launch_info.hpp"

namespace weft::detail::slurm {

struct Amount {
  std::uint64_t value = 0;
  std::string source;  ///< Where it was read, in words for a message.
};

/// The CPUs and memory that Slurm gave to a job on this node. An amount is absent if Slurm says nothing about it.
struct NodeShare {
  std::optional<Amount> cpus_on_node{};  ///< For all the ranks on the node together.
  /// What was asked for this process. On a partition of whole nodes that may be far less than `cpus_on_node`.
  std::optional<Amount> cpus_of_process{};
  std::uint64_t cpus_per_task = 0;       ///< The count in --cpus-per-task, or zero.
  std::optional<Amount> memory_bytes{};  ///< For all the ranks on the node together.
};

[[nodiscard]] NodeShare node_share(const LaunchInfo& launch_info);

}  // namespace weft::detail::slurm
