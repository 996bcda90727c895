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
  Duration time_limit = std::chrono::seconds{30};
  Duration spacing = std::chrono::milliseconds{100};  ///< The least time from one command's start to the next one's.
};

/// Slurm's commands, found in the environment's PATH. Each call blocks, and only one thread may call at a time.
/// All but `submit` throw Error, with Slurm's words, if the command is missing, fails, hangs or makes no sense.
class Commands {
 public:
  explicit Commands(Environment environment = current_environment(), CommandLimits limits = {});

  /// What the commands run with.
  [[nodiscard]] const Environment& environment() const { return environment_; }

  /// Submits the file `script`, whose directives these are, keeping it off `excluded_nodes` as well as the user's.
  [[nodiscard]] Submission submit(const std::string& script, const Directives& directives,
                                  std::vector<std::string> excluded_nodes = {});

  /// All of this user's jobs, with those that ended in the last few minutes.
  [[nodiscard]] std::vector<QueueEntry> queue(const std::stop_token& stop = {});

  void cancel(const std::vector<std::string>& job_ids);

  /// `forever` for a job without a limit.
  [[nodiscard]] Duration time_left(const std::string& job_id, const std::stop_token& stop = {});

  /// Status and signal, as in "3:0".
  [[nodiscard]] std::string exit_code(const std::string& job_id, const std::stop_token& stop = {});

  [[nodiscard]] std::vector<Partition> partitions();

  /// Slurm's name for each node, by that name and by its host's.
  [[nodiscard]] std::map<std::string, std::string> node_names(const std::stop_token& stop = {});

 private:
  CommandOutput run(const std::vector<std::string>& arguments, const Environment& environment,
                    const std::stop_token& stop);
  std::string ask(const std::vector<std::string>& arguments, const std::stop_token& stop = {});
  [[nodiscard]] std::string describe_failure(const std::string& program, const CommandOutput& captured) const;

  Environment environment_;
  CommandLimits limits_;
  Time next_start_{};
};

}  // namespace weft::detail::slurm
