#pragma once

#include <optional>
#include <string>

#include "common/slurm/evidence.hpp"
#include "common/slurm/job_record.hpp"

namespace weft::detail::slurm {

/// Where a process runs, in Slurm's terms.
enum class Place {
  no_job,
  login_shell,  ///< The process has a job's id but is outside that job, as in salloc's shell.
  batch_script,
  interactive_step,  ///< The shell that salloc starts on a node, at sites that have `use_interactive_step`.
  pty_shell,         ///< Below the interactive shell of `srun --pty`.
  ssh_session,       ///< A login to a node of the job, which pam_slurm_adopt has put into the job.
  step,              ///< In a task of srun.
};

/// A process's job, and those of its variables that are true of that job.
struct Whereabouts {
  Place place = Place::no_job;
  std::string job_id{};  ///< Empty outside Slurm. All components of a heterogeneous job have that of the first.
  std::string node{};    ///< Slurm's name for this node. Empty outside a job's nodes.
  Origin origin{};
  /// The variables, less those of other jobs, steps and components.
  Variables variables{};
  /// The variables are missing or doubtful, so the answer improves if `Evidence::job_record` is given.
  bool wants_job_record = false;
  std::optional<NodeRecord> record{};  ///< This node's part of the job's record, if that was wanted and given.
};

[[nodiscard]] Whereabouts find_whereabouts(const Evidence& evidence);

/// Describes the place for a message, such as "in a batch script".
[[nodiscard]] const char* describe(Place place);

}  // namespace weft::detail::slurm
