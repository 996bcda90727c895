#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/node_request.hpp"
#include "launch/slurm/partition.hpp"

namespace weft::detail::slurm {

/// How a job's request compares with the limits of one partition.
struct PartitionFit {
  std::vector<std::string> violations;  ///< One clause for each limit that the request exceeds.
  std::optional<NodeRequest> nearest;   ///< The request, reduced until it fits, if reducing it can do that.
  std::optional<NodeType> node;         ///< The type of node that suits the request best, if the nodes are known.
};

[[nodiscard]] PartitionFit fit_into(const Partition& partition, const NodeRequest& requested);

/// Lists the GPUs of the partition's node types, as in "gpu:a100:4, gpu:v100:2". Empty if it has none.
[[nodiscard]] std::string describe_gpus(const Partition& partition);

}  // namespace weft::detail::slurm
