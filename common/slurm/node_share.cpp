#include "common/slurm/node_share.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

std::optional<Amount> cpus_on_node(const LaunchInfo& info) {
  if (const std::uint64_t cpus = info.variables.amount("SLURM_CPUS_ON_NODE"); cpus > 0)
    return Amount{cpus, fmt::format("SLURM_CPUS_ON_NODE={}", cpus)};
  if (!info.record || info.record->cpus == 0) return std::nullopt;
  return Amount{info.record->cpus,
                fmt::format("scontrol's {} for job {}", counted(info.record->cpus, "CPU"), info.job_id)};
}

Amount cpus_of_process(const LaunchInfo& info, std::uint64_t per_task, std::uint64_t on_node) {
  // A program that is not a rank gets the CPUs of all the tasks of the job's first node.
  const std::uint64_t tasks =
      info.launcher == Launcher::none ? std::max<std::uint64_t>(info.variables.amount("SLURM_TASKS_PER_NODE"), 1) : 1;
  Amount cpus{per_task * tasks, fmt::format("SLURM_CPUS_PER_TASK={}", per_task)};
  if (tasks > 1) cpus.source += fmt::format(" for each of {} tasks", tasks);
  if (on_node > cpus.value * static_cast<std::uint64_t>(info.ranks_on_node))
    cpus.source += fmt::format(", of the {} that the job holds here", on_node);
  return cpus;
}

std::optional<Amount> memory_on_node(const LaunchInfo& info, std::uint64_t cpus) {
  if (info.record) {
    const std::uint64_t mib = info.record->memory_mib;
    if (mib == 0) return std::nullopt;
    return Amount{mib << 20, fmt::format("scontrol's Mem={} MiB for job {}", mib, info.job_id)};
  }
  // If an inherited variable lies beside the job's own and Slurm did not say which is which, the lower one is safe.
  std::optional<Amount> lowest;
  const auto consider = [&](const char* name, std::uint64_t count, std::string_view noun) {
    const std::uint64_t mib = info.variables.amount(name);
    const std::uint64_t bytes = (mib * count) << 20;
    if (bytes == 0 || (lowest && lowest->value <= bytes)) return;
    lowest = {bytes, fmt::format("{}={} MiB{}", name, mib, noun.empty() ? "" : " for " + counted(count, noun))};
  };
  consider("SLURM_MEM_PER_NODE", 1, "");
  consider("SLURM_MEM_PER_CPU", cpus, "CPU");
  consider("SLURM_MEM_PER_GPU", info.variables.amount("SLURM_GPUS_ON_NODE"), "GPU");
  return lowest;
}

}  // namespace

NodeShare node_share(const LaunchInfo& launch_info) {
  NodeShare share{.cpus_on_node = cpus_on_node(launch_info),
                  .cpus_per_task = launch_info.variables.amount("SLURM_CPUS_PER_TASK")};
  const std::uint64_t on_node = share.cpus_on_node ? share.cpus_on_node->value : 0;
  if (share.cpus_per_task > 0) share.cpus_of_process = cpus_of_process(launch_info, share.cpus_per_task, on_node);
  share.memory_bytes = memory_on_node(
      launch_info, on_node > 0 ? on_node : share.cpus_per_task * static_cast<std::uint64_t>(launch_info.ranks_on_node));
  return share;
}

}  // namespace weft::detail::slurm
