#include "launch/autoscaler/autoscaler_core.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::launch {
namespace {

using Phase = WorkerJob::Phase;

constexpr std::size_t max_warned_topics = 100;
constexpr int failed_listings_before_warning = 3;
/// How long the batch system gets to replace a provisional reason with an exact one.
constexpr Duration provisional_reason_timeout = std::chrono::seconds{10};

/// Whether the job ended in a way that suggests that the next job will fail too.
bool exited_early(const WorkerJob& job) {
  if (job.healthy || !job.is_active() || job.status.state == JobState::preempted) return false;
  return job.phase == Phase::starting || job.status.state != JobState::terminated;
}

bool is_requeued_after_retiring(const WorkerJob& job) {
  return job.phase == Phase::retiring && job.status.state == JobState::pending && job.activity.workers == 0;
}

std::string describe_end(const WorkerJob& job, const std::string& system_name) {
  const JobStatus& status = job.status;
  return fmt::format("ended {}{}: {} {}{}",
                     job.phase == Phase::starting ? "before any worker joined" : "before it did any work",
                     status.nodes.empty() ? "" : ", on " + status.nodes, system_name,
                     status.state == JobState::forgotten ? "no longer lists it" : "says " + status.state_name,
                     status.reason == no_reason ? "" : fmt::format(" ({})", status.reason));
}

}  // namespace

AutoscalerCore::AutoscalerCore(ScalingPolicy policy, BatchSystemInfo system)
    : policy_{policy},
      system_{std::move(system)},
      table_{policy},
      target_{policy, system_.slots_per_job},
      listings_{policy},
      throttle_{policy} {}

std::vector<Action> AutoscalerCore::step(const Demand& demand, Time now) {
  update_table(demand, now);
  check_pending_jobs(now);
  enforce_timeouts(now);
  target_.update(demand, table_, range_, now);
  scale_down(now);
  alert_if_delayed(now);

  // Cancellations come before alerts, since a fatal alert may end the program.
  if (!to_cancel_.empty()) actions_.insert(actions_.begin(), action::Cancel{std::exchange(to_cancel_, {})});
  // A listing takes precedence, or a long series of submissions would not notice that its first jobs are failing.
  if ((!table_.jobs().empty() || any_completing_ || may_have_untracked_jobs()) && listings_.is_due(now)) {
    actions_.emplace_back(action::List{});
  } else if (may_submit(now)) {
    actions_.emplace_back(action::Submit{});
  }
  return std::exchange(actions_, {});
}

void AutoscalerCore::on_submitted(const Submission& submission, Time now) {
  using Outcome = Submission::Outcome;
  if (table_.jobs().empty()) listings_.restart(now);
  if (submission.outcome == Outcome::accepted) {
    table_.add(submission.job_id, now);
    listings_.on_event(now);
    throttle_.on_accepted();
    return;
  }

  action::Alert alert;
  if (submission.outcome == Outcome::unknown) {
    // Two listings, since a slow controller may record the job only after it has answered the first.
    listings_before_submit_ = 2;
    listings_.on_event(now);
    alert.text = fmt::format("a job may or may not have been submitted: {}. weft submits no more until {} shows which.",
                             submission.message, system_.list_command);
  } else if (submission.outcome == Outcome::deferred || !table_.jobs().empty()) {
    // Sites word their limits as they like. If a live job has the same script, the refusal must be due to a limit.
    alert.text =
        fmt::format("{} accepts no more jobs for now: {}. weft keeps trying.", system_.name, submission.message);
  } else {
    alert.fatal = true;
    alert.text = fmt::format("{} refused the worker job: {}. Change the request; its script is {}.", system_.name,
                             submission.message, system_.script_path);
  }
  if (!alert.fatal) warn_once(submission.message, alert);
  throttle_.on_declined(std::move(alert), now);
}

void AutoscalerCore::on_listed(std::vector<JobStatus> listing, Time now) {
  note_preemptions(listing);
  new_listing_ = std::move(listing);
  listings_.on_listed(now);
  listing_problem_.clear();
}

// The table drops a job as soon as it is completing, which is before its state says why.
void AutoscalerCore::note_preemptions(const std::vector<JobStatus>& listing) {
  const std::set<std::string> known = std::exchange(preempted_, {});
  any_completing_ = false;
  for (const JobStatus& job : listing) {
    any_completing_ |= job.is_own && job.state == JobState::completing;
    if (!job.is_own || job.state != JobState::preempted) continue;
    preempted_.insert(job.id);
    if (!known.contains(job.id))
      actions_.emplace_back(action::Note{fmt::format("worker job {} was preempted", job.id)});
  }
}

void AutoscalerCore::on_listing_failed(const std::string& why, Time now) {
  listings_.on_failed(now);
  listing_problem_ = fmt::format("the states of the worker jobs are unknown: {}. They count as alive meanwhile.", why);
  if (listings_.failures() == failed_listings_before_warning) warn_once("listing", {.text = listing_problem_});
}

void AutoscalerCore::update_table(const Demand& demand, Time now) {
  JobChanges changes;
  // A listing is applied only after a demand that was read later. Otherwise a job that joined, worked and ended while
  // the queue was being listed would seem never to have had a worker.
  table_.apply(demand.jobs, now, changes);
  if (new_listing_) {
    table_.apply(*std::exchange(new_listing_, std::nullopt), now, changes);
    listings_before_submit_ = std::max(listings_before_submit_ - 1, 0);
  }

  if (changes.any_joined) target_.on_joined(now);
  if (changes.any_started || changes.any_emptied || changes.any_fell_silent) listings_.on_event(now);
  // The user may be under the site's limit on jobs again.
  if (changes.any_started || changes.any_joined || !changes.ended.empty()) throttle_.end_backoff(now);
  if (changes.any_became_healthy) throttle_.on_job_healthy();
  for (const std::string& id : changes.suspended)
    actions_.emplace_back(action::Note{fmt::format("{} has suspended worker job {}", system_.name, id)});
  for (const WorkerJob& job : changes.ended) {
    noted_as_kept_.erase(job.status.id);
    if (exited_early(job)) on_early_exit(job, describe_end(job, system_.name), now);
  }
}

void AutoscalerCore::on_early_exit(const WorkerJob& job, const std::string& how, Time now) {
  const std::string sentence = fmt::format("worker job {} {}.", job.status.id, how);
  const int early_exits = throttle_.count_early_exit();
  if (early_exits < policy_.early_exits_before_pause) {
    if (early_exits == 1) actions_.emplace_back(action::Alert{false, sentence, job.status});
    return;
  }
  pause({true,
         fmt::format("{} in a row died before doing any work, so submitting is paused. Look for the cause in the log, "
                     "the prologue and --interface. Most recently, {}",
                     counted(early_exits, "worker job"), sentence),
         job.status},
        now);
}

void AutoscalerCore::pause(action::Alert cause, Time now) {
  if (throttle_.pause(std::move(cause), now)) warned_topics_.erase("pause");
}

void AutoscalerCore::check_pending_jobs(Time now) {
  for (WorkerJob& job : table_.jobs()) {
    const JobStatus& status = job.status;
    // A reason counts only once it has been listed twice, since it changes quickly while a job is new.
    if (job.phase != Phase::starting || status.state != JobState::pending || job.times_listed_alike < 2) continue;
    if (status.reason_is_provisional && now - job.phase_since < provisional_reason_timeout) continue;
    if (status.forecast == StartForecast::stalled) {
      warn_once(status.reason,
                {.text = fmt::format("worker job {0} may wait for a long time: {1}'s reason is {2}. See `{3} {0}`.",
                                     status.id, system_.name, status.reason, system_.show_command)});
    } else if (status.forecast == StartForecast::never) {
      cancel(job, now);
      pause({true, fmt::format("worker job {} would never start, and was cancelled: {}'s reason is {}. Change the "
                               "request to meet that limit; its script is {}.",
                               status.id, system_.name, status.reason, system_.script_path)},
            now);
    }
  }
}

void AutoscalerCore::enforce_timeouts(Time now) {
  const bool states_are_known = listings_.failures() == 0;
  for (WorkerJob& job : table_.jobs()) {
    // A worker goes on with its actors while its supervisor is not connected.
    if (job.activity.has_immovable_actor && job.phase != Phase::cancelled) continue;
    const Duration empty_for = job.empty_since ? now - *job.empty_since : Duration::zero();
    if (job.is_active()) {
      if (empty_for < policy_.join_timeout || job.status.state != JobState::running || !states_are_known) continue;
      on_early_exit(job, fmt::format("ran for {} without a worker, and was cancelled", format_duration(empty_for)),
                    now);
      cancel(job, now);
    } else if (job.phase == Phase::cancelled) {
      // A cancelled job that is still listed shows that the cancellation was lost.
      if (listings_.last_listing() - job.phase_since >= policy_.exit_timeout && states_are_known) cancel(job, now);
    } else if (job.long_suspended && job.phase != Phase::retiring) {
      continue;
    } else if (empty_for >= policy_.exit_timeout || is_requeued_after_retiring(job) ||
               (job.phase == Phase::retiring && now - job.phase_since >= policy_.retire_timeout)) {
      cancel(job, now);
    }
  }
}

void AutoscalerCore::scale_down(Time now) {
  const int target = target_.jobs();
  int active = table_.active_count();
  surplus_.clear();
  if (active <= target) {
    surplus_since_.reset();
    return;
  }
  if (!surplus_since_) surplus_since_ = now;

  // A place in the queue is valuable, so a short dip in demand cancels no job. Pending jobs go before started ones, and
  // the newest first, since they have waited least.
  const int keep = now - *surplus_since_ >= policy_.idle_timeout ? target : range_.max;
  for (const bool started : {false, true}) {
    for (auto job = table_.jobs().rbegin(); job != table_.jobs().rend() && active > keep; ++job) {
      if (job->phase != Phase::starting || job->long_suspended) continue;
      if ((job->status.state != JobState::pending) != started) continue;
      cancel(*job, now);
      --active;
    }
  }

  std::vector<WorkerJob*> serving;
  for (WorkerJob& job : table_.jobs()) {
    // A suspended job could not hear that it should drain.
    if (job.phase == Phase::serving && !job.suspended_since) serving.push_back(&job);
  }
  // Jobs are retired from the back: first those without workers, then those that have been idle longest.
  const auto rank = [](const WorkerJob* job) {
    return std::tuple{!job->activity.has_immovable_actor, job->activity.workers == 0, job->activity.idle};
  };
  std::stable_sort(serving.begin(), serving.end(),
                   [&](const WorkerJob* a, const WorkerJob* b) { return rank(a) < rank(b); });
  std::vector<std::string> kept;
  for (auto left = static_cast<int>(serving.size()); left > target; --left) {
    WorkerJob& job = *serving[left - 1];
    if (left <= range_.max && job.activity.idle < policy_.idle_timeout) continue;
    if (job.activity.has_immovable_actor) {
      kept.push_back(job.status.id);
      continue;
    }
    job.set_phase(Phase::retiring, now);
    actions_.emplace_back(action::Retire{job.status.id});
  }
  if (!kept.empty()) note_kept_jobs(std::move(kept));
}

void AutoscalerCore::note_kept_jobs(std::vector<std::string> ids) {
  std::ranges::sort(ids);
  const bool is_one = ids.size() == 1;
  surplus_ = fmt::format(
      "worker {} {} {} above the target of {}, because {} an actor that cannot move. Drop the actor's handles, or make "
      "its class a weft value and name no worker for it.",
      is_one ? "job" : "jobs", shortened(joined(ids), 200), is_one ? "stays" : "stay", counted(target_.jobs(), "job"),
      is_one ? "it has" : "each has");
  const std::size_t noted = noted_as_kept_.size();
  noted_as_kept_.insert(ids.begin(), ids.end());
  if (noted_as_kept_.size() != noted) actions_.emplace_back(action::Note{surplus_});
}

void AutoscalerCore::cancel(WorkerJob& job, Time now) {
  job.set_phase(Phase::cancelled, now);
  to_cancel_.push_back(job.status.id);
  listings_.on_event(now);
}

void AutoscalerCore::alert_if_delayed(Time now) {
  const auto is_viable = [](const WorkerJob& job) {
    return job.is_active() || job.long_suspended || job.activity.workers > 0;
  };
  std::optional<action::Alert> alert =
      throttle_.due_alert(target_.jobs() > 0, std::ranges::any_of(table_.jobs(), is_viable), now);
  if (!alert) return;
  if (alert->fatal) {
    actions_.emplace_back(std::move(*alert));
  } else {
    warn_once("pause", std::move(*alert));
  }
}

void AutoscalerCore::warn_once(const std::string& topic, action::Alert alert) {
  if (warned_topics_.size() >= max_warned_topics) warned_topics_.clear();
  if (warned_topics_.insert(topic).second) actions_.emplace_back(std::move(alert));
}

bool AutoscalerCore::may_submit(Time now) const {
  const int active = table_.active_count();
  if (active >= target_.jobs() || may_have_untracked_jobs()) return false;
  if (active + table_.count(Phase::retiring) >= range_.max) return false;
  // However fast jobs drain, each has only one replacement at a time.
  if (static_cast<std::int64_t>(table_.jobs().size()) >= 2 * std::int64_t{range_.max}) return false;
  const auto is_untested = [](const WorkerJob& job) { return job.is_active() && !job.healthy; };
  return throttle_.allows_submission(std::ranges::any_of(table_.jobs(), is_untested), now);
}

ScalingStatus AutoscalerCore::status() const {
  ScalingStatus result{.target = target_.jobs(), .problem = listing_problem_, .range = range_, .surplus = surplus_};
  for (const WorkerJob& job : table_.jobs()) {
    result.jobs.push_back(job.status);
    result.any_pending |= job.phase == Phase::starting || (job.phase == Phase::serving && job.suspended_since);
  }
  if (table_.active_count() < target_.jobs() && !throttle_.cause().empty()) result.problem = throttle_.cause();
  result.has_room = table_.active_count() < range_.max && throttle_.cause().empty();
  return result;
}

}  // namespace weft::detail::launch
