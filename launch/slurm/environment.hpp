#pragma once

#include "common/os/process.hpp"
#include "launch/slurm/directives.hpp"

namespace weft::detail::slurm {

/// Removes the variables that describe the job or rank that this process runs in, which sbatch would pass on to a new
/// job. Also removes the user's preferences that change what squeue, sinfo and scancel select or print.
[[nodiscard]] Environment without_job_variables(Environment environment);

/// Removes the SBATCH_ variables that would override these directives. The others stay, since sites use them to set
/// defaults such as the account.
[[nodiscard]] Environment without_overrides(Environment environment, const Directives& directives);

}  // namespace weft::detail::slurm
