#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail {

/// What this process may really use, by its affinity, its cgroups and Slurm's variables.
struct Allocation {
  std::vector<int> cpu_ids;  ///< The affinity mask.
  int cpus = 1;              ///< This process's share, which may be less than its mask.
  std::string cpus_source;   ///< Where `cpus` was read, in words for a message.
  std::uint64_t memory_bytes = 0;
  std::string memory_source;
};

/// `ranks_on_node` processes of this job share the node. `root` is where /proc and /sys are found.
[[nodiscard]] Allocation detect_allocation(int ranks_on_node = 1, const std::filesystem::path& root = "/");

/// The same, for a process with this affinity mask and these variables.
[[nodiscard]] Allocation detect_allocation(std::vector<int> cpu_ids, const Environment& environment, int ranks_on_node,
                                           const std::filesystem::path& root);

/// By default mpirun pins each rank to one core or socket, whatever the job was given. If that costs this rank CPUs,
/// this function resets the calling thread's affinity to that of mpirun itself and returns true. Call it before
/// `detect_allocation` and before starting threads. A binding that the user asked for stays.
bool undo_default_mpirun_pinning(int ranks_on_node);

/// How many processes the kernel has killed for memory, in this cgroup or else on this machine, if it says.
[[nodiscard]] std::optional<std::uint64_t> oom_kill_count(const std::filesystem::path& root = "/");

}  // namespace weft::detail
