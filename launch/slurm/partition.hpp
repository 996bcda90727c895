#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "launch/slurm/formats.hpp"

namespace weft::detail::slurm {

/// The hardware of a group of identical nodes.
struct NodeType {
  int cpus = 0;
  int threads_per_core = 1;
  std::uint64_t memory_mib = 0;
  std::vector<GpuGres> gpus{};
};

/// A Slurm partition's limits and nodes.
struct Partition {
  std::string name;
  std::map<std::string, std::string> settings{};  ///< As scontrol prints them: "MaxTime" to "08:00:00".
  std::vector<NodeType> nodes{};                  ///< Empty if sinfo does not show the nodes.

  /// Returns an empty string if there is no such setting.
  [[nodiscard]] std::string setting(const std::string& key) const;
  [[nodiscard]] bool gives_whole_nodes() const;
};

inline constexpr std::string_view sinfo_format = "%R|%c|%z|%m|%G";

/// The output of the commands that describe the partitions.
struct PartitionListings {
  std::string_view partitions;  ///< From `scontrol --oneliner show partition`.
  std::string_view nodes;       ///< From sinfo with `sinfo_format`.
  std::string_view config{};    ///< From `scontrol show config`, for limits that hold on the whole cluster.
};

[[nodiscard]] std::vector<Partition> parse_partitions(PartitionListings listings);

}  // namespace weft::detail::slurm
