#include "launch/autoscaler/autoscaler.hpp"

#include <fmt/core.h>

#include <utility>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::launch {

Autoscaler::Autoscaler(std::unique_ptr<BatchSystem> system, ManagedCluster& cluster, const AutoscalerOptions& options)
    : system_{std::move(system)},
      cluster_{cluster},
      poll_interval_{options.poll_interval},
      core_{options.policy, system_->info()},
      thread_{start_stoppable_thread("weft-autoscaler", [this](const std::stop_token& stop) { run(stop); })} {}

Autoscaler::~Autoscaler() {
  thread_.request_stop();
  thread_.join();
  std::vector<std::string> ids;
  for (const JobStatus& job : core_.status().jobs) ids.push_back(job.id);
  system_->cancel_at_shutdown(std::move(ids), core_.may_have_untracked_jobs());
  for (const std::string& warning : system_->take_warnings()) log::warning("{}", warning);
}

void Autoscaler::adapt(int min_jobs, int max_jobs) {
  if (min_jobs < 0 || min_jobs > max_jobs) {
    throw Error{
        fmt::format("cannot keep between {} and {} jobs. Give MIN:MAX with 0 <= MIN <= MAX.", min_jobs, max_jobs)};
  }
  const std::lock_guard lock{mutex_};
  new_range_ = {min_jobs, max_jobs};
  wake_.notify_one();
}

void Autoscaler::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const bool busy = step(stop);
    std::unique_lock lock{mutex_};
    if (!busy) wake_.wait_for(lock, stop, poll_interval_, [&] { return new_range_.has_value(); });
    if (new_range_) core_.set_range(*std::exchange(new_range_, std::nullopt));
  }
}

bool Autoscaler::step(const std::stop_token& stop) {
  for (const std::string& warning : system_->take_warnings()) cluster_.warn(warning);
  const Demand demand = cluster_.demand();
  const std::vector<Action> actions = core_.step(demand, Clock::now());
  if (ScalingStatus status = core_.status(); published_ != status) {
    cluster_.publish(status);
    published_ = std::move(status);
  }
  for (const Action& next : actions) {
    if (stop.stop_requested()) break;
    if (std::holds_alternative<action::Submit>(next)) submit(demand.excluded_hosts, stop);
    if (std::holds_alternative<action::List>(next)) list(stop);
    if (const auto* jobs = std::get_if<action::Cancel>(&next)) cancel(jobs->job_ids);
    if (const auto* job = std::get_if<action::Retire>(&next)) cluster_.retire(job->job_id);
    if (const auto* note = std::get_if<action::Note>(&next)) log::info("{}", note->text);
    if (const auto* alert = std::get_if<action::Alert>(&next)) deliver(*alert, stop);
  }
  return !actions.empty();
}

void Autoscaler::submit(const std::vector<std::string>& excluded_hosts, const std::stop_token& stop) {
  const Submission submission = system_->submit(excluded_hosts, stop);
  if (!submission.job_id.empty()) log::info("submitted worker job {}", submission.job_id);
  core_.on_submitted(submission, Clock::now());
}

void Autoscaler::list(const std::stop_token& stop) {
  try {
    std::vector<JobStatus> listing = system_->list(stop);
    core_.on_listed(std::move(listing), Clock::now());
  } catch (const Error& error) {
    core_.on_listing_failed(error.what(), Clock::now());
  }
}

void Autoscaler::cancel(const std::vector<std::string>& job_ids) {
  try {
    system_->cancel(job_ids);
    log::info("cancelled {}: {}", counted(job_ids.size(), "worker job"), joined(job_ids));
  } catch (const Error& error) {
    log::warning("cannot cancel worker jobs now, and will try again: {}", error.what());
  }
}

void Autoscaler::deliver(const action::Alert& alert, const std::stop_token& stop) {
  const std::string text = alert.text + (alert.failed_job ? system_->describe_failure(*alert.failed_job, stop) : "");
  if (alert.fatal) {
    cluster_.fail(text);
  } else {
    cluster_.warn(text);
  }
}

}  // namespace weft::detail::launch
