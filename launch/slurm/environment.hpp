#pragma once

#include "common/os/process.hpp"
#include "launch/slurm/directives.hpp"

namespace weft::detail::slurm {

/// Removes the variables that describe the job or rank that this process runs in, which sbatch would pass on to a new
/// job. Also removes the user's preferences that change what squeue, sinfo and scancel select or print.
[[nodiscard]] Environment without_job_variables(Environment environment);

/// Makes SLURM_CLUSTERS, which all of Slurm's commands read, list the clusters of SBATCH_CLUSTERS too, which only
/// sbatch reads. Otherwise weft would look for its jobs on another cluster than theirs.
[[nodiscard]] Environment with_shared_cluster_choice(Environment environment);

/// Throws Error if SLURM_CLUSTERS leaves Slurm a choice of clusters, on each of which a job's id means another job.
void require_one_cluster(const Environment& environment);

/// Removes the SBATCH_ variables that would override these directives. The others stay, since sites use them to set
/// defaults such as the account.
[[nodiscard]] Environment without_overrides(Environment environment, const Directives& directives);

}  // namespace weft::detail::slurm
