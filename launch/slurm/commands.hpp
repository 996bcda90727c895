#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "common/os/process.hpp"
#include "launch/slurm/directives.hpp"
#include "launch/slurm/partition.hpp"
#include "launch/slurm/queue.hpp"

namespace weft::detail::slurm {

struct CommandLimits {
  Duration timeout = std::chrono::seconds{30};
  /// The minimum time between the starts of two commands.
  Duration min_interval = std::chrono::milliseconds{100};
};

/// Runs Slurm's commands from the environment's PATH, and parses their output. Each call blocks, and only one thread
/// may call at a time. Every method but `submit` throws Error, with Slurm's message, if its command is missing, fails,
/// hangs or prints something unexpected.
class Commands {
 public:
  explicit Commands(Environment environment = current_environment(), CommandLimits limits = {});

  /// The environment in which the commands run.
  [[nodiscard]] const Environment& environment() const { return environment_; }

  /// Submits the file `script`, which has these directives. The job avoids `excluded_nodes` and any that the user
  /// excluded.
  [[nodiscard]] launch::Submission submit(const std::string& script, const Directives& directives,
                                          std::vector<std::string> excluded_nodes = {});

  /// Lists all of this user's jobs, including those that ended in the last few minutes.
  [[nodiscard]] std::vector<QueueEntry> queue(const std::stop_token& stop = {});

  void cancel(const std::vector<std::string>& job_ids);

  /// Returns `forever` for a job without a time limit.
  [[nodiscard]] Duration time_left(const std::string& job_id, const std::stop_token& stop = {});

  /// Returns the job's exit status and signal, as in "3:0".
  [[nodiscard]] std::string exit_code(const std::string& job_id, const std::stop_token& stop = {});

  [[nodiscard]] std::vector<Partition> partitions();

  /// Maps each node's name, and each node's host name, to the node's name in Slurm.
  [[nodiscard]] std::map<std::string, std::string> node_names(const std::stop_token& stop = {});

 private:
  CommandOutput run(const std::vector<std::string>& arguments, const Environment& environment,
                    const std::stop_token& stop);
  std::string query(const std::vector<std::string>& arguments, const std::stop_token& stop = {});
  [[nodiscard]] std::string describe_failure(const std::string& program, const CommandOutput& captured) const;

  Environment environment_;
  CommandLimits limits_;
  Time next_start_{};
};

}  // namespace weft::detail::slurm
