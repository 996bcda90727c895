#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/slurm/launch_info.hpp"

namespace weft::detail::slurm {

/// The GPUs that Slurm allocated to this job on this node, and the GPUs that CUDA was told to show.
struct GpuAllocation {
  std::optional<std::string> visible{};  ///< CUDA_VISIBLE_DEVICES. Unset shows every GPU, and empty shows none.
  std::string job{};                     ///< The job's id. Empty outside Slurm.
  std::string node{};                    ///< Slurm's name for this node.
  /// The number of the job's GPUs on this node or, if `outside_steps`, on the job's first node that has any.
  std::size_t count = 0;
  std::vector<int> numbers{};  ///< Slurm's indices of the GPUs that this process may use, if known.
  std::string evidence{};      ///< Where `count` came from, for messages.
  /// The count in --gpus-per-task, or zero.
  std::size_t per_task = 0;
  bool from_step = false;      ///< `numbers` come from a job step, and may cover only this Slurm task.
  bool outside_steps = false;  ///< This process runs in salloc's shell, outside any step of the job.
  /// mpirun reached this node as one Slurm task, and all its ranks got that task's GPUs.
  bool narrowed_by_mpirun = false;
  bool ambiguous = false;  ///< The variables do not determine the allocation, but the job's record in scontrol would.

  /// The srun command that starts a program with its GPUs.
  [[nodiscard]] std::string srun_line() const;
};

[[nodiscard]] GpuAllocation gpu_allocation(const LaunchInfo& launch_info);

/// Corrects the allocation from `record`, the output of `scontrol --details show job`. Unreadable text changes nothing.
void apply_job_record(GpuAllocation& allocation, std::string_view record);

}  // namespace weft::detail::slurm
