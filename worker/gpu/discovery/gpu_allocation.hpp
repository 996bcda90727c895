#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail::gpu {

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
  bool narrowed_by_mpirun =
      false;               ///< mpirun reached this node as one Slurm task, and all its ranks got that task's GPUs.
  bool ambiguous = false;  ///< The variables do not determine the allocation, but the job's record in scontrol would.

  /// The srun command that starts a program with its GPUs.
  [[nodiscard]] std::string srun_line() const;
};

/// Reads the allocation from the variables of Slurm, mpirun and CUDA.
[[nodiscard]] GpuAllocation read_gpu_allocation(const Environment& environment, int ranks_on_node);

/// Corrects the allocation from `record`, the output of `scontrol --details show job`. Unreadable text changes nothing.
void apply_job_record(GpuAllocation& allocation, std::string_view record);

/// Asks scontrol for the job's record and applies it. If scontrol is missing, fails or hangs, nothing changes.
void query_scontrol(GpuAllocation& allocation, const Environment& environment);

}  // namespace weft::detail::gpu
