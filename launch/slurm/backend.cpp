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

using launch::JobState;

/// How long the program's end waits for a listing that is only a precaution.
constexpr Duration last_listing_timeout = std::chrono::seconds{3};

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
      commands_{std::move(commands)},
      prologue_{request} {
  RequestCheck result = check_request(request, commands_);
  if (!result.passes()) throw Error{result.refusal};
  warnings_ = std::move(result.warnings);
  defaults_ = result.defaults;
  if (!request.prologue.empty() && !records_prologue_failures(request))
    warnings_.emplace_back("a prologue line that fails will not be reported, since --shebang does not name bash.");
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
    has_run_sbatch_ = true;
    launch::Submission submission = commands_.submit(script_path_, directives_, nodes_for(excluded_hosts, stop), stop);
    if (!submission.job_id.empty()) unfinished_jobs_.insert(submission.job_id);
    return submission;
  } catch (const std::runtime_error& error) {
    return {.outcome = launch::Submission::Outcome::refused, .message = error.what()};
  }
}

std::vector<launch::JobStatus> Backend::list(const std::stop_token& stop) {
  const std::vector<QueueEntry> entries = commands_.queue(stop);
  follow(entries);
  return translator_.translate(entries, Clock::now(), std::chrono::system_clock::now());
}

void Backend::follow(const std::vector<QueueEntry>& entries) {
  std::set<std::string> unfinished;
  std::set<std::string> started;
  for (const QueueEntry& job : entries) {
    if (job.script != script_path_ && !unfinished_jobs_.contains(job.id)) continue;
    const JobState state = job_status(job, script_path_).state;
    if (state <= JobState::completing) unfinished.insert(job.id);
    if (state == JobState::pending) continue;
    started.insert(job.id);
    warn_of_prologue(job, state > JobState::completing);
  }
  unfinished_jobs_ = std::move(unfinished);
  prologue_.keep_only(started);
}

void Backend::warn_of_prologue(const QueueEntry& job, bool has_ended) {
  for (std::string& text : prologue_.new_failures(job.id, log_path(directives_, job), has_ended))
    warnings_.push_back(std::move(text));
}

void Backend::cancel_at_shutdown(std::vector<std::string> job_ids, bool search) {
  if (!has_run_sbatch_) return;
  // The known jobs go first, since squeue may hang.
  unfinished_jobs_.insert(job_ids.begin(), job_ids.end());
  const std::vector<std::string> known{unfinished_jobs_.begin(), unfinished_jobs_.end()};
  bool jobs_may_be_left = search;
  try {
    commands_.cancel(known);
  } catch (const Error& error) {
    log::debug("cannot cancel the worker jobs: {}", error.what());
    jobs_may_be_left = true;
  }

  try {
    // Only a listing proves that the jobs have ended, since a wrapper may hide the failure of scancel.
    for (int tries = 1;; ++tries) {
      const std::vector<std::string> left = live_jobs(jobs_may_be_left ? forever : last_listing_timeout);
      if (left.empty()) break;
      jobs_may_be_left = true;
      if (tries == 3) throw Error{"Slurm still lists them after scancel"};
      commands_.cancel(left);
    }
    // A job that was completing by itself ignores scancel, and a site's RequeueExit may yet put it back in the queue.
    // A job whose submission timed out may yet be recorded.
    const auto is_untracked = [&](const std::string& id) { return std::ranges::count(job_ids, id) == 0; };
    if (search || std::ranges::any_of(unfinished_jobs_, is_untracked)) guard_->trigger();
  } catch (const Error& error) {
    const std::vector<std::string> left{unfinished_jobs_.begin(), unfinished_jobs_.end()};
    for (const std::string& id : left) warn_of_prologue({id, {}}, true);
    guard_->trigger();
    if (!jobs_may_be_left) return log::debug("cannot confirm that the worker jobs have ended: {}", error.what());
    log::error(
        "worker jobs from {} may be left: {}. weft keeps trying to cancel them in the background. Check with "
        "`squeue --me`{}",
        script_path_, error.what(), left.empty() ? "." : ", or run: scancel " + joined(left, " "));
  }
}

std::vector<std::string> Backend::live_jobs(Duration timeout) {
  const std::vector<QueueEntry> entries = commands_.queue({}, timeout);
  follow(entries);
  std::vector<std::string> ids;
  for (const QueueEntry& job : entries) {
    if (unfinished_jobs_.contains(job.id) && job_status(job, script_path_).state < JobState::completing)
      ids.push_back(job.id);
  }
  return ids;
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
  const std::string text = script_ + script_signature(script_path_) + "\n";
  std::error_code ignored;
  if (std::filesystem::file_size(script_path_, ignored) == text.size()) return;
  std::filesystem::create_directories(std::filesystem::path{script_path_}.parent_path(), ignored);
  std::ofstream file{script_path_};
  // A prologue may hold a secret.
  std::filesystem::permissions(script_path_, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write,
                               ignored);
  if (!(file << text << std::flush)) {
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
