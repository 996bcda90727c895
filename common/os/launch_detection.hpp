#pragma once

#include <string>

#include "common/os/process.hpp"
#include "common/slurm/launch_info.hpp"

namespace weft::detail::slurm {

/// Collects the evidence about this process, and deduces where it runs. If Slurm's variables are missing or doubtful,
/// this runs scontrol, for up to 10 s. Throws Error if a launcher's variables contradict each other.
[[nodiscard]] LaunchInfo detect_launch(const Environment& environment = current_environment());

/// The id of this process's job, as `detect_launch` gives it, or empty. This runs no command and does not throw.
[[nodiscard]] std::string detect_job_id();

/// The output of `scontrol --details show job`. Empty if scontrol is missing, fails or hangs.
[[nodiscard]] std::string query_job_record(const std::string& job, const Environment& environment);

/// Whether mpirun started rank 0 on this node, and that process has surely ended.
[[nodiscard]] bool local_rank_zero_has_ended(const LaunchInfo& launch_info);

}  // namespace weft::detail::slurm
