#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "launch/autoscaler/batch_system.hpp"
#include "launch/slurm/commands.hpp"
#include "launch/slurm/directives.hpp"
#include "launch/slurm/orphan_guard.hpp"
#include "launch/slurm/partition_defaults.hpp"
#include "launch/slurm/prologue.hpp"
#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

/// Slurm as the autoscaler's batch system. It owns the job script's file, whose path identifies this backend's jobs.
class Backend final : public launch::BatchSystem {
 public:
  /// Blocks while it checks the request against its partition, and writes the job script to the log folder. Throws
  /// Error if the request cannot work.
  explicit Backend(const JobRequest& request, Commands commands = Commands{});

  [[nodiscard]] const std::string& script() const { return script_; }
  [[nodiscard]] const PartitionDefaults& defaults() const { return defaults_; }

  [[nodiscard]] launch::BatchSystemInfo info() const override;
  [[nodiscard]] std::vector<std::string> take_warnings() override { return std::exchange(warnings_, {}); }
  [[nodiscard]] launch::Submission submit(const std::vector<std::string>& excluded_hosts,
                                          const std::stop_token& stop) override;
  [[nodiscard]] std::vector<launch::JobStatus> list(const std::stop_token& stop) override;
  void cancel(const std::vector<std::string>& job_ids) override { commands_.cancel(job_ids); }
  void cancel_at_shutdown(std::vector<std::string> job_ids, bool search) override;
  [[nodiscard]] std::string describe_failure(const launch::JobStatus& job, const std::stop_token& stop) override;

 private:
  void write_files() const;
  /// Updates `unfinished_jobs_`, and warns of the failures of the jobs' prologues.
  void follow(const std::vector<QueueEntry>& entries);
  void warn_of_prologue(const QueueEntry& job, bool has_ended);
  /// Lists the own jobs that have yet to end, and are not completing. Throws Error.
  [[nodiscard]] std::vector<std::string> live_jobs(Duration timeout);
  [[nodiscard]] std::vector<std::string> nodes_for(const std::vector<std::string>& hosts, const std::stop_token& stop);

  std::string script_;
  std::string script_path_;
  Directives directives_;
  int slots_per_job_;
  Commands commands_;
  QueueTranslator translator_{script_path_};
  std::vector<std::string> warnings_;
  PartitionDefaults defaults_;
  std::map<std::string, std::string> node_names_;  ///< From `Commands::node_names`, once a host must be excluded.
  PrologueMonitor prologue_;
  bool has_run_sbatch_ = false;
  /// The own jobs that no listing has shown to have ended. Unlike the autoscaler's, they include completing ones, which
  /// may be on their way back into the queue.
  std::set<std::string> unfinished_jobs_;
  std::optional<OrphanGuard> guard_;
};

}  // namespace weft::detail::slurm
