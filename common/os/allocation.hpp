#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/slurm/launch_info.hpp"

namespace weft::detail {

/// What this process may really use, by its affinity, its cgroups and what Slurm gave its job.
struct Allocation {
  std::vector<int> cpu_ids;  ///< The affinity mask.
  int cpus = 1;              ///< This process's share, which may be less than its mask.
  std::string cpus_source;   ///< Where `cpus` was read, in words for a message.
  std::uint64_t memory_bytes = 0;
  std::string memory_source;
};

/// This process's share, beside the other ranks on its node.
[[nodiscard]] Allocation detect_allocation(const slurm::LaunchInfo& launch_info);

/// The same, for a process with this affinity mask. `root` is where /proc and /sys are found.
[[nodiscard]] Allocation detect_allocation(const slurm::LaunchInfo& launch_info, std::vector<int> cpu_ids,
                                           const std::filesystem::path& root);

/// What this process could use if no other rank shared its node.
[[nodiscard]] Allocation detect_allocation();

/// By default mpirun pins each rank to one core or socket, whatever the job was given. If that costs this rank CPUs,
/// this function resets the calling thread's affinity to that of mpirun itself and returns true. Call it before
/// `detect_allocation` and before starting threads. A binding that the user asked for stays.
bool undo_default_mpirun_pinning(const slurm::LaunchInfo& launch_info);

/// How many processes the kernel has killed for memory, in this cgroup or else on this machine, if it says.
[[nodiscard]] std::optional<std::uint64_t> oom_kill_count(const std::filesystem::path& root = "/");

}  // namespace weft::detail
