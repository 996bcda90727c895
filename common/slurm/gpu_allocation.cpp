#include "common/slurm/gpu_allocation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/number.hpp"
#include "common/base/ranges.hpp"
#include "common/base/text.hpp"
#include "common/slurm/hostlist.hpp"

namespace weft::detail::slurm {
namespace {

void apply_row(GpuAllocation& allocation, const NodeRecord& row) {
  allocation.numbers = row.gpus;
  allocation.count = row.gpus.size();
  allocation.evidence = fmt::format("scontrol shows GRES={} on {}", printable(row.gres), printable(row.nodes));
  allocation.from_step = false;
  allocation.ambiguous = false;
}

void read_counts(GpuAllocation& allocation, const LaunchInfo& launch_info) {
  const Variables& variables = launch_info.variables;
  const auto last_number = [&](const char* name) {
    const std::string value = variables.text(name);
    return whole_integer<std::uint16_t>(value.substr(value.rfind(':') + 1)).value_or(0);
  };
  const std::size_t step_gpus = split(variables.text("SLURM_STEP_GPUS"), ',').size();
  allocation.from_step = step_gpus > 0;
  allocation.per_task = last_number("SLURM_GPUS_PER_TASK");
  const std::size_t task_gpus = allocation.per_task * static_cast<std::size_t>(launch_info.ranks_on_node);
  // A step inherits SLURM_JOB_GPUS from the batch script, so on any node but the first it may name another job's GPUs.
  const bool first_node = !variables.has("SLURM_STEP_ID") || variables.amount("SLURM_JOB_NUM_NODES") <= 1;
  const auto consider = [&](const char* name, std::size_t count) {
    if (count <= allocation.count) return;
    allocation.count = count;
    allocation.evidence = fmt::format("{}={}", name, printable(variables.text(name)));
  };
  if (first_node || !variables.has("SLURM_GPUS_ON_NODE")) {
    consider("SLURM_JOB_GPUS", split(variables.text("SLURM_JOB_GPUS"), ',').size());
  }
  consider("SLURM_STEP_GPUS", step_gpus);
  consider("SLURM_GPUS_ON_NODE", last_number("SLURM_GPUS_ON_NODE"));
  // Without SLURM_STEP_GPUS, this variable is only a request, which may have leaked in from the job that submitted this
  // one.
  if (allocation.from_step) consider("SLURM_GPUS_PER_TASK", task_gpus);
  if (allocation.from_step || first_node) {
    allocation.numbers = parse_ranges(variables.text(allocation.from_step ? "SLURM_STEP_GPUS" : "SLURM_JOB_GPUS"));
  }
  allocation.narrowed_by_mpirun = launch_info.is_under_mpirun() && allocation.from_step && step_gpus < task_gpus;
}

}  // namespace

std::string GpuAllocation::srun_line() const {
  // The GPU type is left out: if --gpus-per-task names one, Slurm before 23.11 binds no GPU at all.
  if (per_task > 0) return fmt::format("srun --gpus-per-task={} PROGRAM", per_task);
  return fmt::format("srun --gres=gpu:{} PROGRAM", std::max<std::size_t>(count, 1));
}

GpuAllocation gpu_allocation(const LaunchInfo& launch_info) {
  const Variables& variables = launch_info.variables;
  GpuAllocation allocation;
  if (variables.has("CUDA_VISIBLE_DEVICES")) allocation.visible = variables.text("CUDA_VISIBLE_DEVICES");
  // A container that was given no variables usually has no scontrol either. Its GPUs are those that it can open.
  const bool slurm_says_nothing = !launch_info.record && variables.first_of({"SLURM_JOB_ID", "SLURM_JOBID"}).empty();
  if (launch_info.job_id.empty() || slurm_says_nothing) return allocation;

  allocation.job = launch_info.job_id;
  allocation.node = launch_info.node;
  allocation.outside_steps = launch_info.place == Place::login_shell;
  read_counts(allocation, launch_info);
  const bool has_node_variables = variables.has("SLURMD_NODENAME");
  // Some configurations give a job with shards no variable that names its GPU.
  const bool may_have_gpus = !has_node_variables || variables.has("SLURM_SHARDS_ON_NODE");
  allocation.ambiguous = (allocation.count == 0 && may_have_gpus) || allocation.narrowed_by_mpirun ||
                         (allocation.count > 0 && !allocation.visible && !allocation.from_step);
  if (allocation.ambiguous && launch_info.record) apply_row(allocation, *launch_info.record);
  return allocation;
}

void apply_job_record(GpuAllocation& allocation, std::string_view record) {
  for (const NodeRecord& row : parse_job_record(record)) {
    if (!allocation.outside_steps && !hostlist_contains(row.nodes, allocation.node)) continue;
    apply_row(allocation, row);
    if (!allocation.outside_steps || allocation.count > 0) return;
  }
}

}  // namespace weft::detail::slurm
