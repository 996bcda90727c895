#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launch/slurm/directives.hpp"
#include "launch/slurm/formats.hpp"

namespace weft::detail::slurm {

/// What a job's directives request on each node. A zero or empty field leaves the choice to Slurm.
struct NodeRequest {
  std::vector<std::string> partitions{};
  int nodes = 1;
  int cpus = 0;
  std::uint64_t memory_mib = 0;
  std::optional<Duration> walltime{};
  std::vector<GpuGres> gpus{};
  bool exclusive = false;
  bool shares_gpu = false;  ///< It asks for a part of one GPU, as shards or through MPS.
};

[[nodiscard]] NodeRequest node_request_of(const Directives& directives);

}  // namespace weft::detail::slurm
