#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::slurm {

/// What a job holds on each of some nodes, by Slurm's controller.
struct NodeRecord {
  std::string nodes{};  ///< A host list.
  std::uint64_t cpus = 0;
  std::uint64_t memory_mib = 0;  ///< Zero if Slurm does not share out memory.
  std::string gres{};
  std::vector<int> gpus{};  ///< Slurm's indices.
};

/// Reads the output of `scontrol --details show job`, which covers all components of a heterogeneous job. Other text is
/// ignored.
[[nodiscard]] std::vector<NodeRecord> parse_job_record(std::string_view record);

}  // namespace weft::detail::slurm
