#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "launch/slurm/request.hpp"

/// The user's prologue runs as it is written, and the job goes on after a line that fails, since a shell cannot tell a
/// harmless status from a fatal one. The script records each failure in the job's log, where weft finds it.
namespace weft::detail::slurm {

/// The part of the job script from its first command to the end of the prologue. `line` is the number of its first line
/// in the script.
[[nodiscard]] std::string prologue_script(const JobRequest& request, std::size_t line);

/// Whether the script records the prologue's failures, which takes bash.
[[nodiscard]] bool records_prologue_failures(const JobRequest& request);

/// Reads the failures of a prologue from the logs of its jobs.
class PrologueMonitor {
 public:
  explicit PrologueMonitor(const JobRequest& request);

  /// Returns a warning for each failure in this job's log that no job has had before. Once the job's prologue has
  /// ended, or `job_has_ended`, its log is not read again.
  [[nodiscard]] std::vector<std::string> new_failures(const std::string& job_id, const std::filesystem::path& log,
                                                      bool job_has_ended);

  /// Forgets every other job. One that is requeued runs its prologue again.
  void keep_only(const std::set<std::string>& started_jobs);

 private:
  std::vector<std::string> lines_;  ///< Empty if failures are not recorded.
  std::set<std::string> finished_jobs_;
  std::set<std::pair<std::size_t, int>> reported_;  ///< Each a line's number and its status.
};

}  // namespace weft::detail::slurm
