#include "worker/gpu/discovery/gpu_allocation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "worker/gpu/placement/ranges.hpp"

namespace weft::detail::gpu {
namespace {

/// Whether a host list such as "gn[01-03,7],big1" has `host` in it.
bool hostlist_contains(std::string_view list, std::string_view host) {
  const std::size_t stop = std::min(list.find_first_of("[,"), list.size());
  const std::string_view prefix = list.substr(0, stop);
  if (stop == list.size()) return host == prefix;
  if (list[stop] == ',') return host == prefix || hostlist_contains(list.substr(stop + 1), host);

  const std::size_t close = list.find(']', stop);
  if (close == std::string_view::npos) return false;
  std::size_t end = close;
  for (bool inside = true; end < list.size() && (inside || list[end] != ','); ++end) {
    if (list[end] == '[' || list[end] == ']') inside = list[end] == '[';
  }
  for (const std::string& range : split(list.substr(stop + 1, close - stop - 1), ',')) {
    const std::size_t width = std::min(range.find('-'), range.size());
    for (const int number : parse_ranges(range)) {
      const std::string start = fmt::format("{}{:0{}}", prefix, number, width);
      if (host.starts_with(start) &&
          hostlist_contains(list.substr(close + 1, end - close - 1), host.substr(start.size()))) {
        return true;
      }
    }
  }
  return end < list.size() && hostlist_contains(list.substr(end + 1), host);
}

/// Returns the GPU indices in a GRES list such as "gpu:a100:2(IDX:0,2),nic:1(IDX:0)".
std::vector<int> gpu_numbers(std::string_view gres) {
  std::vector<int> numbers;
  for (const std::string& item : split(gres, ')')) {
    const std::size_t list = item.find("(IDX:");
    if (list == std::string::npos) continue;
    const std::size_t comma = item.rfind(',', list);
    const std::string_view name = std::string_view{item}.substr(comma == std::string::npos ? 0 : comma + 1);
    if (!name.starts_with("gpu:") && !name.starts_with("gpu(")) continue;
    for (const int number : parse_ranges(item.substr(list + 5))) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

std::string GpuAllocation::srun_line() const {
  // The GPU type is left out: if --gpus-per-task names one, Slurm before 23.11 binds no GPU at all.
  if (per_task > 0) return fmt::format("srun --gpus-per-task={} PROGRAM", per_task);
  return fmt::format("srun --gres=gpu:{} PROGRAM", std::max<std::size_t>(count, 1));
}

GpuAllocation read_gpu_allocation(const Environment& environment, int ranks_on_node) {
  const auto text = [&](const char* name) { return environment_variable(environment, name).value_or(""); };
  const auto last_number = [&](const char* name) {
    const std::string value = text(name);
    return whole_integer<std::uint16_t>(value.substr(value.rfind(':') + 1)).value_or(0);
  };
  GpuAllocation allocation{.job = text("SLURM_JOB_ID"), .node = text("SLURMD_NODENAME")};
  if (const auto found = environment.find("CUDA_VISIBLE_DEVICES"); found != environment.end()) {
    allocation.visible = found->second;
  }
  if (allocation.job.empty()) return allocation;

  const std::size_t step_gpus = split(text("SLURM_STEP_GPUS"), ',').size();
  allocation.from_step = step_gpus > 0;
  allocation.per_task = last_number("SLURM_GPUS_PER_TASK");
  const std::size_t task_gpus = allocation.per_task * static_cast<std::size_t>(ranks_on_node);
  // A step inherits SLURM_JOB_GPUS from the batch script, so on any node but the first it may name another job's GPUs.
  const bool first_node = !environment.contains("SLURM_STEP_ID") || last_number("SLURM_JOB_NUM_NODES") <= 1;
  const auto consider = [&](const char* name, std::size_t count) {
    if (count <= allocation.count) return;
    allocation.count = count;
    allocation.evidence = fmt::format("{}={}", name, printable(text(name)));
  };
  if (first_node || !environment.contains("SLURM_GPUS_ON_NODE")) {
    consider("SLURM_JOB_GPUS", split(text("SLURM_JOB_GPUS"), ',').size());
  }
  consider("SLURM_STEP_GPUS", step_gpus);
  consider("SLURM_GPUS_ON_NODE", last_number("SLURM_GPUS_ON_NODE"));
  // Without SLURM_STEP_GPUS, this variable is only a request, which may have leaked in from the job that submitted this
  // one.
  if (allocation.from_step) consider("SLURM_GPUS_PER_TASK", task_gpus);
  if (allocation.from_step || first_node) {
    allocation.numbers = parse_ranges(text(allocation.from_step ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS"));
  }

  const bool mpirun = environment.contains("OMPI_COMM_WORLD_RANK") || environment.contains("MPI_LOCALRANKID");
  allocation.narrowed_by_mpirun = mpirun && allocation.from_step && step_gpus < task_gpus;
  allocation.outside_steps = allocation.node.empty() && allocation.count == 0;
  allocation.ambiguous = allocation.outside_steps || allocation.narrowed_by_mpirun ||
                         (allocation.count > 0 && !allocation.visible && !allocation.from_step);
  return allocation;
}

void apply_job_record(GpuAllocation& allocation, std::string_view record) {
  for (const std::string& line : split(record, '\n')) {
    const std::size_t gres = line.find(" GRES=");
    if (!line.starts_with("Nodes=") || gres == std::string::npos) continue;
    const std::string nodes = line.substr(6, line.find(' ') - 6);
    if (!allocation.outside_steps && !hostlist_contains(nodes, allocation.node)) continue;
    allocation.numbers = gpu_numbers(line.substr(gres + 6));
    allocation.count = allocation.numbers.size();
    allocation.evidence = fmt::format("scontrol shows{} on {}", printable(line.substr(gres)), printable(nodes));
    allocation.from_step = false;
    allocation.ambiguous = false;
    if (!allocation.outside_steps || allocation.count > 0) return;
  }
}

void query_scontrol(GpuAllocation& allocation, const Environment& environment) {
  try {
    const Command scontrol{"scontrol", {"scontrol", "--details", "show", "job", allocation.job}, environment};
    const CommandOutput record = run_captured(scontrol, std::chrono::seconds{10});
    if (record.succeeded()) apply_job_record(allocation, record.output);
  } catch (const Error& error) {
    log::debug("the job's GPUs are known only from its variables: {}", error.what());
  }
}

}  // namespace weft::detail::gpu
