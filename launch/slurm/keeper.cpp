#include "launch/slurm/keeper.hpp"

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
#include "launch/slurm/job_log.hpp"
#include "launch/slurm/partition_check.hpp"
#include "launch/slurm/script.hpp"

namespace weft::detail::slurm {
namespace {

/// squeue shows a job's script, so a name that nobody else has marks our jobs without taking the user's --job-name or
/// --comment.
std::string unique_script_path(const JobRequest& request) {
  std::random_device random;
  const std::filesystem::path folder = request.log_directory.empty() ? "." : request.log_directory;
  return std::filesystem::absolute(folder) / fmt::format("weft-{:08x}{:08x}.sbatch", random(), random());
}

}  // namespace

JobKeeper::JobKeeper(const JobRequest& request, Runtime& runtime, KeeperOptions options)
    : runtime_{runtime},
      poll_interval_{options.poll_interval},
      script_{job_script(request)},
      script_path_{unique_script_path(request)},
      directives_{directives_for(request)},
      slurm_{std::move(options.environment), options.limits},
      scaler_{options.policy, job_shape(request).slots(), script_path_} {
  Verdict verdict = check_request(request, slurm_);
  if (!verdict.passes()) throw Error{verdict.refusal};
  write_files();
  guard_.emplace(script_path_, slurm_.environment());
  thread_ = std::jthread{
      [this, warnings = std::move(verdict.warnings)](const std::stop_token& stop) { keep(stop, warnings); }};
}

JobKeeper::~JobKeeper() {
  thread_.request_stop();
  thread_.join();
  cancel_everything();
}

void JobKeeper::adapt(int least, int most) {
  if (least < 0 || least > most) {
    throw Error{fmt::format("cannot keep between {} and {} jobs. Give MIN:MAX with 0 <= MIN <= MAX.", least, most)};
  }
  const std::lock_guard lock{mutex_};
  new_range_ = {least, most};
  wake_.notify_one();
}

void JobKeeper::keep(const std::stop_token& stop, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) runtime_.warn(warning);
  while (!stop.stop_requested()) {
    const bool busy = take_turn(stop);
    std::unique_lock lock{mutex_};
    if (!busy) wake_.wait_for(lock, stop, poll_interval_, [&] { return new_range_.has_value(); });
    if (new_range_) scaler_.set_range(*std::exchange(new_range_, std::nullopt));
  }
}

bool JobKeeper::take_turn(const std::stop_token& stop) {
  const Demand demand = runtime_.demand();
  const std::vector<Action> actions = scaler_.step(demand, Clock::now());
  if (Overview overview = scaler_.overview(); published_ != overview) {
    runtime_.publish(overview);
    published_ = std::move(overview);
  }
  for (const Action& next : actions) {
    if (stop.stop_requested()) break;
    if (std::holds_alternative<action::Submit>(next)) submit(demand.excluded_nodes, stop);
    if (std::holds_alternative<action::List>(next)) list(stop);
    if (const auto* jobs = std::get_if<action::Cancel>(&next)) cancel(jobs->job_ids);
    if (const auto* job = std::get_if<action::Retire>(&next)) runtime_.retire(job->job_id);
    if (const auto* what = std::get_if<action::Report>(&next)) report(*what, stop);
  }
  return !actions.empty();
}

void JobKeeper::submit(const std::vector<std::string>& excluded_hosts, const std::stop_token& stop) {
  Submission submission{Submission::Outcome::refused};
  try {
    // Someone may have cleared the logs away since the last job.
    write_files();
    // A stop does not cut sbatch short: we need the job's id to cancel it.
    submission = slurm_.submit(script_path_, directives_, nodes_for(excluded_hosts, stop));
  } catch (const std::runtime_error& error) {
    submission.message = error.what();
  }
  if (!submission.job_id.empty()) log::info("submitted worker job {}", submission.job_id);
  scaler_.submitted(submission, Clock::now());
}

void JobKeeper::list(const std::stop_token& stop) {
  try {
    std::vector<QueueEntry> listing = slurm_.queue(stop);
    scaler_.listed(std::move(listing), Clock::now());
  } catch (const Error& error) {
    scaler_.listing_failed(error.what(), Clock::now());
  }
}

void JobKeeper::cancel(const std::vector<std::string>& job_ids) {
  try {
    slurm_.cancel(job_ids);
    log::info("cancelled {}: {}", counted(job_ids.size(), "worker job"), joined(job_ids));
  } catch (const Error& error) {
    log::warning("cannot cancel worker jobs now, and will try again: {}", error.what());
  }
}

void JobKeeper::report(const action::Report& what, const std::stop_token& stop) {
  std::string text = what.text;
  if (what.witness) {
    try {
      text += fmt::format(" ExitCode={} (status:signal).", slurm_.exit_code(what.witness->id, stop));
    } catch (const Error& error) {
      log::debug("job {} has no exit code: {}", what.witness->id, error.what());
    }
    text += "\n" + describe_log(log_path(directives_, *what.witness));
  }
  if (what.fatal) {
    runtime_.fail(text);
  } else {
    runtime_.warn(text);
  }
}

void JobKeeper::write_files() const {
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

std::vector<std::string> JobKeeper::nodes_for(const std::vector<std::string>& hosts, const std::stop_token& stop) {
  // sbatch refuses a job for one name that it does not know, and a host's name need not be its node's.
  if (!hosts.empty() && node_names_.empty()) {
    try {
      node_names_ = slurm_.node_names(stop);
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

void JobKeeper::cancel_everything() {
  std::vector<std::string> ids;
  for (const QueueEntry& job : scaler_.overview().jobs) ids.push_back(job.id);
  if (scaler_.may_have_strays()) {
    try {
      for (const QueueEntry& job : slurm_.queue()) {
        if (job.script == script_path_ && std::find(ids.begin(), ids.end(), job.id) == ids.end()) ids.push_back(job.id);
      }
    } catch (const Error& error) {
      log::warning("a job from {} may be left: {}. Look for it with `squeue --me`.", script_path_, error.what());
    }
  }
  for (int tries_left = 1; tries_left >= 0; --tries_left) {
    try {
      return slurm_.cancel(ids);
    } catch (const Error& error) {
      if (tries_left == 0)
        log::error("cannot cancel the worker jobs: {}. Run: scancel {}", error.what(), joined(ids, " "));
    }
  }
}

}  // namespace weft::detail::slurm
