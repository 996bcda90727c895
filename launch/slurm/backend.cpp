#include "launch/slurm/backend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"
#include "launch/slurm/job_log.hpp"
#include "launch/slurm/job_shape.hpp"
#include "launch/slurm/partition_check.hpp"
#include "launch/slurm/script.hpp"

namespace weft::detail::slurm {
namespace {

/// squeue shows each job's script, so a unique path identifies the jobs and leaves --job-name and --comment to the
/// user.
std::string unique_script_path(const JobRequest& request) {
  std::random_device random;
  const std::filesystem::path folder = request.log_directory.empty() ? "." : request.log_directory;
  return std::filesystem::absolute(folder) / fmt::format("weft-{:08x}{:08x}.sbatch", random(), random());
}

}  // namespace

Backend::Backend(const JobRequest& request, Commands commands)
    : script_{job_script(request)},
      script_path_{unique_script_path(request)},
      directives_{directives_for(request)},
      slots_per_job_{job_shape(request).slots()},
      commands_{std::move(commands)} {
  RequestCheck result = check_request(request, commands_);
  if (!result.passes()) throw Error{result.refusal};
  request_warnings_ = std::move(result.warnings);
  write_files();
  guard_.emplace(script_path_, commands_.environment());
}

launch::BatchSystemInfo Backend::info() const {
  return {"Slurm", "squeue", "scontrol show job", script_path_, slots_per_job_};
}

launch::Submission Backend::submit(const std::vector<std::string>& excluded_hosts, const std::stop_token& stop) {
  try {
    // The user may have deleted the log folder since the last submission.
    write_files();
    // A stop request does not interrupt sbatch, since the job's id is needed to cancel the job.
    return commands_.submit(script_path_, directives_, nodes_for(excluded_hosts, stop));
  } catch (const std::runtime_error& error) {
    return {.outcome = launch::Submission::Outcome::refused, .message = error.what()};
  }
}

std::vector<launch::JobStatus> Backend::list(const std::stop_token& stop) {
  const std::vector<QueueEntry> entries = commands_.queue(stop);
  return translator_.translate(entries, Clock::now(), std::chrono::system_clock::now());
}

void Backend::cancel_at_shutdown(std::vector<std::string> job_ids, bool search) {
  if (search) {
    try {
      for (const QueueEntry& job : commands_.queue()) {
        if (job.script == script_path_ && std::ranges::count(job_ids, job.id) == 0) job_ids.push_back(job.id);
      }
    } catch (const Error& error) {
      log::warning("a job from {} may be left: {}. Look for it with `squeue --me`.", script_path_, error.what());
    }
  }
  for (int tries_left = 1; tries_left >= 0; --tries_left) {
    try {
      return commands_.cancel(job_ids);
    } catch (const Error& error) {
      if (tries_left == 0)
        log::error("cannot cancel the worker jobs: {}. Run: scancel {}", error.what(), joined(job_ids, " "));
    }
  }
}

std::string Backend::describe_failure(const launch::JobStatus& job, const std::stop_token& stop) {
  std::string text;
  try {
    text = fmt::format(" ExitCode={} (status:signal).", commands_.exit_code(job.id, stop));
  } catch (const Error& error) {
    log::debug("job {} has no exit code: {}", job.id, error.what());
  }
  return text + "\n" + describe_log(log_path(directives_, {.id = job.id, .state = job.state_name, .nodes = job.nodes}));
}

void Backend::write_files() const {
  make_log_folders(directives_);
  std::error_code ignored;
  if (std::filesystem::file_size(script_path_, ignored) == script_.size()) return;
  std::filesystem::create_directories(std::filesystem::path{script_path_}.parent_path(), ignored);
  std::ofstream file{script_path_};
  // A prologue may hold a secret.
  std::filesystem::permissions(script_path_, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write,
                               ignored);
  if (!(file << script_ << std::flush)) {
    throw Error{fmt::format("cannot write the job script {}: {}. Give --log-directory a folder that you can write.",
                            script_path_, error_text(errno))};
  }
}

std::vector<std::string> Backend::nodes_for(const std::vector<std::string>& hosts, const std::stop_token& stop) {
  // sbatch refuses a job for one name that it does not know, and a host's name need not be its node's.
  if (!hosts.empty() && node_names_.empty()) {
    try {
      node_names_ = commands_.node_names(stop);
    } catch (const Error& error) {
      log::warning("cannot keep the next job off {}: {}", joined(hosts), error.what());
    }
  }
  std::vector<std::string> nodes;
  for (const std::string& host : hosts) {
    if (const auto found = node_names_.find(host); found != node_names_.end()) nodes.push_back(found->second);
  }
  return nodes;
}

}  // namespace weft::detail::slurm
