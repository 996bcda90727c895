#pragma once

#include <string>
#include <string_view>

#include "launch/autoscaler/batch_system.hpp"

/// Translates what Slurm says about jobs into the autoscaler's terms.
namespace weft::detail::slurm {

/// One line of squeue's output.
struct QueueEntry {
  std::string id;
  std::string state;  ///< "PENDING", "RUNNING", "FAILED" and so on.
  std::string reason{};
  std::string nodes{};
  std::string script{};  ///< The path that sbatch was given.
  std::string partitions{};
};

/// Classifies the entry's state and reason. The job is an own job if it was submitted from `own_script`.
[[nodiscard]] launch::JobStatus job_status(const QueueEntry& entry, std::string_view own_script);

/// Classifies the standard error of an sbatch that failed.
[[nodiscard]] launch::Submission::Outcome outcome_of_failure(std::string_view errors);

}  // namespace weft::detail::slurm
