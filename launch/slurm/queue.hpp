#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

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
  std::string end{};  ///< In seconds since the epoch, or a word such as "NONE".
};

/// Classifies the entry's state and reason. The job is an own job if it was submitted from `own_script`.
[[nodiscard]] launch::JobStatus job_status(const QueueEntry& entry, std::string_view own_script);

/// Translates one listing after another, and puts the ends of running jobs on the steady clock.
class QueueTranslator {
 public:
  explicit QueueTranslator(std::string own_script) : own_script_{std::move(own_script)} {}

  /// `now` and `wall_now` are the same moment on the two clocks.
  [[nodiscard]] std::vector<launch::JobStatus> translate(const std::vector<QueueEntry>& entries, Time now,
                                                         std::chrono::system_clock::time_point wall_now);

 private:
  std::string own_script_;
  /// The ends in the last listing, by Slurm's value. Converting one again would give a slightly different time.
  std::map<std::string, Time> ends_;
};

/// Classifies the standard error of an sbatch that failed.
[[nodiscard]] launch::Submission::Outcome outcome_of_failure(std::string_view errors);

}  // namespace weft::detail::slurm
