#include "common/os/allocation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/affinity.hpp"
#include "common/os/cgroup.hpp"
#include "common/os/launch_detection.hpp"
#include "common/os/system_files.hpp"
#include "common/slurm/node_share.hpp"

namespace weft::detail {
namespace {

/// The smallest of several limits, with its source. Among equal limits the first one counts.
struct LowestLimit {
  std::uint64_t amount = std::numeric_limits<std::uint64_t>::max();
  std::string source;

  void consider(std::uint64_t bound, std::string bound_source) {
    if (bound >= amount) return;
    amount = bound;
    source = std::move(bound_source);
  }

  void consider_shared(std::uint64_t total, std::uint64_t ranks, const std::string& total_source) {
    consider(std::max<std::uint64_t>(total / ranks, 1),
             ranks == 1 ? total_source : fmt::format("{}, shared by {} ranks", total_source, ranks));
  }
};

std::uint64_t online_cpus(const std::filesystem::path& root) {
  std::uint64_t count = 0;
  for (const std::string& range : split(read_system_file(root / "sys/devices/system/cpu/online"), ',')) {
    const std::uint64_t first = leading_integer<std::uint64_t>(range).value_or(0);
    count += leading_integer<std::uint64_t>(range.substr(range.find('-') + 1)).value_or(first) - first + 1;
  }
  return count;
}

LowestLimit find_cpus(std::uint64_t in_mask, const slurm::LaunchInfo& launch_info, const slurm::NodeShare& share,
                      const Cgroups& cgroups, const std::filesystem::path& root) {
  const auto ranks = static_cast<std::uint64_t>(launch_info.ranks_on_node);
  LowestLimit cpus;
  if (share.cpus_of_process) cpus.consider(share.cpus_of_process->value, share.cpus_of_process->source);
  if (share.cpus_on_node) cpus.consider_shared(share.cpus_on_node->value, ranks, share.cpus_on_node->source);
  const bool slurm_says = !cpus.source.empty();
  const std::uint64_t online = online_cpus(root);

  std::string mask_source = "the CPU affinity mask";
  if (launch_info.launcher == slurm::Launcher::open_mpi &&
      in_mask < (slurm_says ? std::min(cpus.amount, online) : online / ranks)) {
    mask_source += ", which mpirun narrowed; `mpirun --bind-to none` would give this rank more";
  }
  if (in_mask > 0) cpus.consider(in_mask, mask_source);
  // An affinity mask does not tell whether other ranks share it.
  if (!slurm_says && online > 0) {
    cpus.consider_shared(online, ranks, fmt::format("this machine's {}", counted(online, "CPU")));
  }
  if (const auto quota = cgroups.cpu_quota()) cpus.consider_shared(quota->amount, ranks, "the quota in " + quota->file);
  if (cpus.source.empty()) cpus.consider(1, "the default, since neither the affinity mask nor /sys can be read");
  return cpus;
}

LowestLimit find_memory(const slurm::NodeShare& share, std::uint64_t ranks, const Cgroups& cgroups,
                        const std::filesystem::path& root) {
  LowestLimit memory;
  const auto physical = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const std::optional<std::uint64_t> total_kib = keyed_number(read_system_file(root / "proc/meminfo"), "MemTotal:");
  memory.consider_shared(total_kib ? *total_kib << 10 : physical, ranks, "this machine's memory");
  if (const auto limit = cgroups.memory_limit()) memory.consider_shared(limit->amount, ranks, limit->file);
  if (share.memory_bytes) memory.consider_shared(share.memory_bytes->value, ranks, share.memory_bytes->source);
  return memory;
}

}  // namespace

Allocation detect_allocation(const slurm::LaunchInfo& launch_info) {
  return detect_allocation(launch_info, affinity_of(), "/");
}

Allocation detect_allocation(const slurm::LaunchInfo& launch_info, std::vector<int> cpu_ids,
                             const std::filesystem::path& root) {
  const slurm::NodeShare share = slurm::node_share(launch_info);
  const Cgroups cgroups{root};
  LowestLimit cpus = find_cpus(cpu_ids.size(), launch_info, share, cgroups, root);
  LowestLimit memory = find_memory(share, static_cast<std::uint64_t>(launch_info.ranks_on_node), cgroups, root);
  return {std::move(cpu_ids), static_cast<int>(cpus.amount), std::move(cpus.source), memory.amount,
          std::move(memory.source)};
}

Allocation detect_allocation() {
  // The answer is kept, since finding it may run scontrol.
  static const slurm::LaunchInfo detected = slurm::detect_launch();
  slurm::LaunchInfo alone = detected;
  alone.ranks_on_node = 1;
  return detect_allocation(alone);
}

bool undo_default_mpirun_pinning(const slurm::LaunchInfo& launch_info) {
  if (!slurm::has_default_mpirun_binding(launch_info)) return false;
  // The parent may be a wrapper script, which is pinned as well.
  const std::optional<slurm::Process>& daemon = launch_info.origin.mpi_daemon;
  const std::vector<int> wide = affinity_of(daemon ? daemon->pid : ::getppid());
  return !wide.empty() && detect_allocation(launch_info, wide, "/").cpus > detect_allocation(launch_info).cpus &&
         set_affinity(wide);
}

std::optional<std::uint64_t> oom_kill_count(const std::filesystem::path& root) {
  if (const auto count = Cgroups{root}.oom_kills()) return count;
  return keyed_number(read_system_file(root / "proc/vmstat"), "oom_kill");
}

}  // namespace weft::detail
