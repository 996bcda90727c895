#pragma once

#include <map>
#include <optional>
#include <set>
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

/// What `sbatch --test-only` says about a job.
struct TestVerdict {
  enum class Answer { accepted, refused, none };

  Answer answer = Answer::none;
  std::string partition{};  ///< Where an accepted job would run, if Slurm says so.
  std::string message{};    ///< Why it was refused, or why there is no answer.
};

/// A comment for the end of the script at this path. It identifies the script's jobs even where a site's wrapper
/// submits a copy.
[[nodiscard]] std::string script_signature(const std::string& path);

/// Runs Slurm's commands from the environment's PATH, and parses their output. Each call blocks, and only one thread
/// may call at a time. Every method but the two that submit throws Error, with Slurm's message, if its command is
/// missing, fails, hangs or prints something unexpected.
class Commands {
 public:
  explicit Commands(Environment environment = current_environment(), CommandLimits limits = {});

  /// The environment in which the commands run.
  [[nodiscard]] const Environment& environment() const { return environment_; }

  /// Submits the file `script`, which has these directives. The job avoids `excluded_nodes` and any that the user
  /// excluded. An id is returned once Slurm confirms that the job has this script. If Slurm does not show scripts, the
  /// only id that sbatch announces is trusted.
  [[nodiscard]] launch::Submission submit(const std::string& script, const Directives& directives,
                                          std::vector<std::string> excluded_nodes = {},
                                          const std::stop_token& stop = {});

  /// Asks whether Slurm would accept a script that starts with `header`, which has these directives.
  [[nodiscard]] TestVerdict test_submit(const std::string& header, const Directives& directives);

  /// Lists all of this user's jobs, including those that ended in the last few minutes.
  [[nodiscard]] std::vector<QueueEntry> queue(const std::stop_token& stop = {}, Duration timeout = forever);

  void cancel(const std::vector<std::string>& job_ids);

  /// For a running job of the local cluster, until its limit or the end of its grace time. Returns `forever` for a job
  /// without a time limit.
  [[nodiscard]] Duration time_left(const std::string& job_id, const std::stop_token& stop = {});

  /// Whether Slurm has ended a job of the local cluster, or is ending it, because of its time limit.
  [[nodiscard]] bool has_timed_out(const std::string& job_id);

  /// Returns the job's exit status and signal, as in "3:0".
  [[nodiscard]] std::string exit_code(const std::string& job_id, const std::stop_token& stop = {});

  [[nodiscard]] std::vector<Partition> partitions();

  /// Maps each node's name, and each node's host name, to the node's name in Slurm.
  [[nodiscard]] std::map<std::string, std::string> node_names(const std::stop_token& stop = {});

 private:
  struct RunOptions {
    std::stop_token stop{};
    Duration timeout = forever;  ///< Counts only if it is shorter than that of the limits.
    std::string input{};
    bool on_local_cluster = false;  ///< A query then ignores SLURM_CLUSTERS.
  };
  struct Result;
  /// The job that one sbatch has submitted.
  struct Identification {
    std::string id{};
    bool may_exist = false;  ///< Without an id: a job was announced, and Slurm answered no question about it.
  };

  Result run(const std::vector<std::string>& arguments, const Environment& environment, const RunOptions& options);
  std::string query(const std::vector<std::string>& arguments, const RunOptions& options);
  /// Empty if Slurm does not show the script.
  [[nodiscard]] std::optional<bool> script_mentions(const std::string& job_id, const std::string& text);
  [[nodiscard]] Identification identify_job(const std::string& script, const Result& sbatch,
                                            const std::stop_token& stop);

  Environment environment_;
  CommandLimits limits_;
  Time next_start_{};
  std::set<std::string> submitted_;  ///< The ids that `submit` has returned, which a wrapper may print again.
};

}  // namespace weft::detail::slurm
