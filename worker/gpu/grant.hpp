#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail::gpu {

/// What Slurm gave this job on this node, and what CUDA was told.
struct Grant {
  std::optional<std::string> visible{};  ///< CUDA_VISIBLE_DEVICES. Unset shows every card, and empty shows none.
  std::string job{};                     ///< Empty outside Slurm.
  std::string node{};                    ///< Slurm's name for this node.
  std::size_t count = 0;                 ///< The job's GPUs here; or, `off_node`, on its first node that has some.
  std::vector<int> numbers{};            ///< The node's numbers for those open to this process, if known.
  std::string evidence{};                ///< Where `count` was read.
  std::size_t per_task = 0;
  bool from_step = false;  ///< `numbers` are a step's, and may be this task's alone.
  bool off_node = false;   ///< In salloc's shell, which holds the job but is not in it.
  bool narrowed = false;   ///< mpirun reached this node as one Slurm task, and all its ranks got that task's GPUs.
  bool doubtful = false;   ///< The variables leave the grant open, and the job's record would settle it.

  /// The srun command that starts a program with its GPUs.
  [[nodiscard]] std::string srun_line() const;
};

[[nodiscard]] Grant read_grant(const Environment& environment, int ranks_on_node);

/// Corrects a grant by the output of `scontrol --details show job`. Text that it cannot read changes nothing.
void apply_job_record(Grant& grant, std::string_view record);

/// Asks scontrol for that record and applies it. If scontrol is missing, fails or hangs, nothing changes.
void consult_slurm(Grant& grant, const Environment& environment);

}  // namespace weft::detail::gpu
