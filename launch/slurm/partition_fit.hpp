#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/node_request.hpp"
#include "launch/slurm/partition.hpp"

namespace weft::detail::slurm {

/// What Slurm does with a job that exceeds a limit, from the mildest to the most severe.
enum class Enforcement {
  adjusts,       ///< It changes the job to fit.
  never_starts,  ///< `sbatch --test-only` may accept the job, but sbatch refuses it or leaves it pending for ever.
  refuses,       ///< `sbatch --test-only` fails.
};

/// How a job's request compares with the limits of one partition.
struct PartitionFit {
  std::vector<std::string> violations;  ///< One clause for each limit that the request exceeds.
  std::optional<NodeRequest> nearest;   ///< The request, reduced until it fits, if reducing it can do that.
  std::optional<NodeType> node;         ///< The type of node that suits the request best, if the nodes are known.
  Enforcement enforcement = Enforcement::adjusts;  ///< The most severe among the violations.
};

[[nodiscard]] PartitionFit fit_into(const Partition& partition, const NodeRequest& requested);

/// Lists the GPUs of the partition's node types, as in "gpu:a100:4, gpu:v100:2". Empty if it has none.
[[nodiscard]] std::string describe_gpus(const Partition& partition);

}  // namespace weft::detail::slurm
