#pragma once

#include "common/os/process.hpp"
#include "launch/slurm/directives.hpp"

namespace weft::detail::slurm {

/// Without what describes a job or rank that we may be running in, which sbatch would hand on to the new job, and
/// without the user's preferences that change what squeue, sinfo and scancel select or print.
[[nodiscard]] Environment without_job_variables(Environment environment);

/// Without the SBATCH_ variables that would override these directives. The others stay: sites set accounts that way.
[[nodiscard]] Environment without_overrides(Environment environment, const Directives& directives);

}  // namespace weft::detail::slurm
