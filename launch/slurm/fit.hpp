#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/needs.hpp"
#include "launch/slurm/partition.hpp"

namespace weft::detail::slurm {

/// How a job's needs compare with one partition.
struct Fit {
  std::vector<std::string> broken;  ///< Every limit that they break, each as a clause.
  std::optional<Needs> nearest;     ///< The needs, cut down until they fit, if cutting can do that.
  std::optional<NodeKind> node;     ///< The kind of node that suits them best, if the nodes are known.
};

[[nodiscard]] Fit fit_into(const Partition& partition, const Needs& needs);

/// "gpu:a100:4, gpu:v100:2": what its kinds of node have. Empty if it has no GPUs.
[[nodiscard]] std::string describe_gpus(const Partition& partition);

}  // namespace weft::detail::slurm
