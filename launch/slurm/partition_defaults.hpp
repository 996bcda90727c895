#pragma once

#include <cstdint>
#include <optional>

#include "launch/slurm/node_request.hpp"
#include "launch/slurm/partition.hpp"

namespace weft::detail::slurm {

/// What a partition gives a job without being asked.
struct PartitionDefaults {
  std::uint64_t memory_mib = 0;   ///< On each node, for a job that asks for none. Zero if unknown.
  std::uint64_t mib_per_cpu = 0;  ///< That memory, divided by the CPUs that Slurm allocates with it.
  Duration grace_time{};          ///< Between a job's preemption and its end.
};

/// `node` is the type of node on which the job will probably run, if that is known.
[[nodiscard]] PartitionDefaults defaults_for(const Partition& partition, const std::optional<NodeType>& node,
                                             const NodeRequest& requested);

}  // namespace weft::detail::slurm
