#include "common/os/allocation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/affinity.hpp"
#include "common/os/cgroup.hpp"
#include "common/os/system_files.hpp"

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

/// The variable as a number. Zero if it is unset, which is also how Slurm writes "no limit".
std::uint64_t number_from(const Environment& environment, const char* name) {
  return leading_integer<std::uint32_t>(environment_variable(environment, name).value_or("")).value_or(0);
}

std::uint64_t online_cpus(const std::filesystem::path& root) {
  std::uint64_t count = 0;
  for (const std::string& range : split(read_system_file(root / "sys/devices/system/cpu/online"), ',')) {
    const std::uint64_t first = leading_integer<std::uint64_t>(range).value_or(0);
    count += leading_integer<std::uint64_t>(range.substr(range.find('-') + 1)).value_or(first) - first + 1;
  }
  return count;
}

bool under_mpirun(const Environment& environment) { return environment.contains("OMPI_COMM_WORLD_SIZE"); }

LowestLimit cpus_from_slurm(const Environment& environment, std::uint64_t ranks) {
  LowestLimit cpus;
  const std::uint64_t on_node = number_from(environment, "SLURM_CPUS_ON_NODE");
  // On a partition of whole nodes SLURM_CPUS_ON_NODE is the whole node, however little was asked for.
  if (const std::uint64_t per_task = number_from(environment, "SLURM_CPUS_PER_TASK"); per_task > 0) {
    // A program that was started without srun or mpirun gets the CPUs of all the tasks of the job's first node.
    const bool bare = ranks == 1 && !under_mpirun(environment) && !environment.contains("SLURM_STEP_NUM_TASKS");
    const std::uint64_t tasks = bare ? std::max<std::uint64_t>(number_from(environment, "SLURM_TASKS_PER_NODE"), 1) : 1;
    std::string source = fmt::format("SLURM_CPUS_PER_TASK={}", per_task);
    if (tasks > 1) source += fmt::format(" for each of {} tasks", tasks);
    if (on_node > per_task * tasks * ranks) source += fmt::format(", of the {} that the job holds here", on_node);
    cpus.consider(per_task * tasks, source);
  }
  if (on_node > 0) cpus.consider_shared(on_node, ranks, fmt::format("SLURM_CPUS_ON_NODE={}", on_node));
  return cpus;
}

LowestLimit find_cpus(std::uint64_t in_mask, const Environment& environment, std::uint64_t ranks,
                      const Cgroups& cgroups, const std::filesystem::path& root) {
  LowestLimit cpus = cpus_from_slurm(environment, ranks);
  const bool slurm_says = !cpus.source.empty();
  const std::uint64_t online = online_cpus(root);

  std::string mask_source = "the CPU affinity mask";
  if (under_mpirun(environment) && in_mask < (slurm_says ? std::min(cpus.amount, online) : online / ranks)) {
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

LowestLimit find_memory(const Environment& environment, std::uint64_t ranks, const Cgroups& cgroups,
                        const std::filesystem::path& root) {
  LowestLimit memory;
  const auto physical = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const std::optional<std::uint64_t> total_kib = keyed_number(read_system_file(root / "proc/meminfo"), "MemTotal:");
  memory.consider_shared(total_kib ? *total_kib << 10 : physical, ranks, "this machine's memory");
  if (const auto limit = cgroups.memory_limit()) memory.consider_shared(limit->amount, ranks, limit->file);

  const auto consider = [&](const char* name, std::uint64_t count, std::string_view noun) {
    const std::uint64_t mib = number_from(environment, name);
    if (mib == 0 || count == 0) return;
    const std::string times = noun.empty() ? "" : " for " + counted(count, noun);
    memory.consider_shared((mib * count) << 20, ranks, fmt::format("{}={} MiB{}", name, mib, times));
  };
  const std::uint64_t on_node = number_from(environment, "SLURM_CPUS_ON_NODE");
  consider("SLURM_MEM_PER_NODE", 1, "");
  consider("SLURM_MEM_PER_CPU", on_node > 0 ? on_node : number_from(environment, "SLURM_CPUS_PER_TASK") * ranks, "CPU");
  consider("SLURM_MEM_PER_GPU", number_from(environment, "SLURM_GPUS_ON_NODE"), "GPU");
  return memory;
}

}  // namespace

Allocation detect_allocation(int ranks_on_node, const std::filesystem::path& root) {
  return detect_allocation(affinity_of(), current_environment(), ranks_on_node, root);
}

Allocation detect_allocation(std::vector<int> cpu_ids, const Environment& environment, int ranks_on_node,
                             const std::filesystem::path& root) {
  const auto ranks = static_cast<std::uint64_t>(std::max(ranks_on_node, 1));
  const Cgroups cgroups{root};
  LowestLimit cpus = find_cpus(cpu_ids.size(), environment, ranks, cgroups, root);
  LowestLimit memory = find_memory(environment, ranks, cgroups, root);
  return {std::move(cpu_ids), static_cast<int>(cpus.amount), std::move(cpus.source), memory.amount,
          std::move(memory.source)};
}

bool undo_default_mpirun_pinning(int ranks_on_node) {
  const Environment environment = current_environment();
  if (!under_mpirun(environment)) return false;
  for (const char* choice :
       {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_hwloc_base_cpu_set",
        "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_orte_rankfile", "PRTE_MCA_hwloc_default_binding_policy"}) {
    if (environment.contains(choice)) return false;
  }
  const std::vector<int> wide = affinity_of(::getppid());
  if (wide.empty() ||
      detect_allocation(wide, environment, ranks_on_node, "/").cpus <= detect_allocation(ranks_on_node).cpus) {
    return false;
  }
  return set_affinity(wide);
}

std::optional<std::uint64_t> oom_kill_count(const std::filesystem::path& root) {
  if (const auto count = Cgroups{root}.oom_kills()) return count;
  return keyed_number(read_system_file(root / "proc/vmstat"), "oom_kill");
}

}  // namespace weft::detail
