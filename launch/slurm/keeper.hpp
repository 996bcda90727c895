#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "launch/slurm/commands.hpp"
#include "launch/slurm/directives.hpp"
#include "launch/slurm/orphan_guard.hpp"
#include "launch/slurm/request.hpp"
#include "launch/slurm/runtime.hpp"
#include "launch/slurm/scaler.hpp"

namespace weft::detail::slurm {

struct KeeperOptions {
  ScalingPolicy policy{};
  CommandLimits limits{};
  Duration poll_interval = std::chrono::milliseconds{200};  ///< Of `Runtime::demand`.
  Environment environment = current_environment();          ///< For Slurm's commands, and so for the jobs.
};

/// Keeps worker jobs submitted, from a thread of its own. It starts with none wanted.
///
///     JobKeeper keeper{request, runtime};
///     keeper.adapt(0, 10);
class JobKeeper {
 public:
  /// Blocks while it checks the request against its partition, and writes the job script to the log folder. Throws
  /// Error if the request cannot work. `runtime` must outlive the keeper.
  JobKeeper(const JobRequest& request, Runtime& runtime, KeeperOptions options = {});
  JobKeeper(const JobKeeper&) = delete;
  JobKeeper& operator=(const JobKeeper&) = delete;

  /// Cancels all of this keeper's jobs and no others. If Slurm does not answer, logs the command that will.
  ~JobKeeper();

  /// Keeps between `least` and `most` jobs, by demand. Any thread may call it. It returns at once, and throws Error for
  /// numbers that make no sense.
  void adapt(int least, int most);

  [[nodiscard]] const std::string& script() const { return script_; }

 private:
  void keep(const std::stop_token& stop, const std::vector<std::string>& warnings);
  /// Returns whether there was anything to do.
  bool take_turn(const std::stop_token& stop);
  void submit(const std::vector<std::string>& excluded_hosts, const std::stop_token& stop);
  void list(const std::stop_token& stop);
  void cancel(const std::vector<std::string>& job_ids);
  void report(const action::Report& what, const std::stop_token& stop);
  void write_files() const;
  [[nodiscard]] std::vector<std::string> nodes_for(const std::vector<std::string>& hosts, const std::stop_token& stop);
  void cancel_everything();

  Runtime& runtime_;
  Duration poll_interval_;
  std::string script_;
  std::string script_path_;
  Directives directives_;
  std::optional<OrphanGuard> guard_;

  // While the thread runs, only it uses these.
  Commands slurm_;
  Scaler scaler_;
  std::optional<Overview> published_;
  std::map<std::string, std::string> node_names_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::optional<JobRange> new_range_;
  std::jthread thread_;
};

}  // namespace weft::detail::slurm
