#include "launch/slurm/scaler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/base/units.hpp"

namespace weft::detail::slurm {
namespace {

using Role = Job::Role;

constexpr std::size_t max_topics_remembered = 100;
constexpr Duration vague_reason_time = std::chrono::seconds{10};

/// Whether the job's end suggests that the next one will fare no better.
bool died_young(const Job& job) {
  if (job.proven || !job.counts() || job.entry.state == "PREEMPTED") return false;
  return job.role == Role::coming || (job.entry.state != "CANCELLED" && job.entry.state != "TIMEOUT");
}

std::string describe_end(const Job& job) {
  return fmt::format("ended {}{}: Slurm says {}{}",
                     job.role == Role::coming ? "before any worker joined" : "before it did any work",
                     job.entry.nodes.empty() ? "" : ", on " + job.entry.nodes,
                     job.entry.state == "FORGOTTEN" ? "nothing of it any more" : job.entry.state,
                     job.entry.reason == "None" ? "" : fmt::format(" ({})", job.entry.reason));
}

}  // namespace

void Scaler::Hold::extend(action::Report why, Duration first_wait, Time now) {
  report = std::move(why);
  until = now + first_wait * (1 << std::min(times++, 5));
}

Scaler::Scaler(ScalingPolicy policy, int slots_per_job, std::string script)
    : policy_{policy}, slots_per_job_{slots_per_job}, script_{std::move(script)}, ledger_{policy.proving_time} {}

std::vector<Action> Scaler::step(const Demand& demand, Time now) {
  take_news(demand, now);
  review_pending(now);
  apply_backstops(now);
  wanted_ = jobs_wanted(demand, now);
  shrink(now);
  report_member_failures(now);

  // Ahead of the reports, since one that is fatal may well end the program.
  if (!to_cancel_.empty()) actions_.insert(actions_.begin(), action::Cancel{std::exchange(to_cancel_, {})});
  // A listing that is due goes first, or a long row of submissions would not notice that its first jobs are dying.
  if (listing_is_due(now)) {
    actions_.emplace_back(action::List{});
  } else if (may_submit(now)) {
    actions_.emplace_back(action::Submit{});
  }
  return std::exchange(actions_, {});
}

void Scaler::submitted(const Submission& submission, Time now) {
  using Outcome = Submission::Outcome;
  if (ledger_.jobs().empty()) last_listing_ = now;
  if (submission.outcome == Outcome::accepted) {
    ledger_.add(submission.job_id, now);
    last_event_ = now;
    backoff_ = {};
    return;
  }

  action::Report report;
  if (submission.outcome == Outcome::unknown) {
    // A slow controller may record the job only after it has answered the first listing.
    listings_owed_ = 2;
    last_event_ = now;
    report.text = fmt::format("a job may or may not have been submitted: {}. No other is until squeue has told.",
                              submission.message);
  } else if (submission.outcome == Outcome::deferred || !ledger_.jobs().empty()) {
    // Sites word their limits as they like. If the same script was accepted for a job that is still there, this is one.
    report.text = fmt::format("Slurm takes no more jobs for now: {}. weft keeps trying.", submission.message);
  } else {
    report.fatal = true;
    report.text = fmt::format("Slurm refused the worker job: {}. Change the request; its script is {}.",
                              submission.message, script_);
    failure_reported_ = false;
  }
  if (!report.fatal) warn_once(submission.message, report);
  backoff_.extend(std::move(report), policy_.backoff, now);
}

void Scaler::listed(std::vector<QueueEntry> listing, Time now) {
  fresh_listing_ = std::move(listing);
  last_listing_ = now;
  failed_listings_ = 0;
  listing_failure_.clear();
}

void Scaler::listing_failed(const std::string& why, Time now) {
  last_listing_ = now;
  listing_failure_ = fmt::format("the states of the worker jobs are unknown: {}. They count as alive meanwhile.", why);
  if (++failed_listings_ == 3) warn_once("squeue", {.text = listing_failure_});
}

void Scaler::take_news(const Demand& demand, Time now) {
  Changes changes;
  // A listing waits for the demand that was read after it. Otherwise a job that joined, worked and ended while squeue
  // ran would seem never to have had a worker.
  ledger_.apply(demand.jobs, now, changes);
  if (fresh_listing_) {
    ledger_.apply(*std::exchange(fresh_listing_, std::nullopt), script_, now, changes);
    listings_owed_ = std::max(listings_owed_ - 1, 0);
  }

  if (changes.any_joined) last_join_ = now;
  if (changes.any_started || changes.any_emptied) last_event_ = now;
  // A place under the site's limit may have come free.
  if (changes.any_started || changes.any_joined || !changes.ended.empty()) backoff_.until = now;
  if (changes.any_proven) {
    pause_ = {};
    deaths_ = 0;
    failure_reported_ = false;
  }
  for (const Job& job : changes.ended) {
    if (died_young(job)) count_death(job, describe_end(job), now);
  }
}

void Scaler::count_death(const Job& job, const std::string& how, Time now) {
  const std::string story = fmt::format("worker job {} {}.", job.entry.id, how);
  if (++deaths_ < policy_.deaths_before_pause) {
    if (deaths_ == 1) actions_.emplace_back(action::Report{false, story, job.entry});
    return;
  }
  pause({true,
         fmt::format("{} in a row died before doing any work, so submitting is paused. Look for the cause in the log, "
                     "the prologue and --interface. Most recently, {}",
                     counted(deaths_, "worker job"), story),
         job.entry},
        now);
}

void Scaler::pause(action::Report why, Time now) {
  // The rest of a batch that shares one fault adds nothing to the pause.
  if (now < pause_.until) return;
  pause_.extend(std::move(why), policy_.pause, now);
  failure_reported_ = false;
  topics_warned_of_.erase("pause");
}

void Scaler::review_pending(Time now) {
  for (Job& job : ledger_.jobs()) {
    // Reasons flicker while Slurm first looks at a job.
    if (job.role != Role::coming || job.phase() != Phase::pending || job.times_listed_alike < 2) continue;
    const std::string& reason = job.entry.reason;
    // Slurm says this at first of any limit of a partition, and names the limit a moment later.
    if (reason == "PartitionConfig" && now - job.role_since < vague_reason_time) continue;
    const Outlook outlook = outlook_of(job.entry);
    if (outlook == Outlook::doubtful) {
      warn_once(reason, {.text = fmt::format("worker job {0} may wait for long: Slurm's reason is {1}. See `scontrol "
                                             "show job {0}`.",
                                             job.entry.id, reason)});
    } else if (outlook == Outlook::hopeless) {
      cancel(job, now);
      pause({true, fmt::format("worker job {} would pend for ever, and was cancelled: Slurm's reason is {}. Change the "
                               "request to meet that limit; its script is {}.",
                               job.entry.id, reason, script_)},
            now);
    }
  }
}

void Scaler::apply_backstops(Time now) {
  for (Job& job : ledger_.jobs()) {
    const Duration empty = job.empty_since ? now - *job.empty_since : Duration::zero();
    if (job.counts()) {
      if (empty < policy_.join_limit || job.entry.state != "RUNNING" || failed_listings_ > 0) continue;
      count_death(job, fmt::format("ran for {} without a worker, and was cancelled", format_duration(empty)), now);
      cancel(job, now);
    } else if (job.role == Role::cancelled) {
      // The last scancel was lost.
      if (last_listing_ - job.role_since >= policy_.exit_limit && failed_listings_ == 0) cancel(job, now);
    } else if (empty >= policy_.exit_limit ||
               (job.role == Role::retiring && now - job.role_since >= policy_.retire_limit)) {
      cancel(job, now);
    }
  }
}

int Scaler::jobs_wanted(const Demand& demand, Time now) {
  const auto per_job = static_cast<std::uint64_t>(slots_per_job_);
  const std::uint64_t for_backlog = demand.slots / per_job + (demand.slots % per_job != 0 ? 1 : 0);
  int wanted = static_cast<int>(std::min(for_backlog, static_cast<std::uint64_t>(range_.most)));

  if (!demand.memory_pressure && !demand.lacks_resources) {
    wanted_for_relief_ = 0;
  } else if (ledger_.count(Role::coming) == 0 && (!last_join_ || now - *last_join_ >= policy_.relief_time)) {
    // Nothing says how much is missing, and each round costs a wait in the queue, so rounds grow.
    const int serving = ledger_.count(Role::serving);
    wanted_for_relief_ = serving + std::max(serving / 2, 1);
  } else {
    wanted_for_relief_ = std::max(wanted_for_relief_, counted_jobs());
  }
  wanted = std::max(wanted, wanted_for_relief_);

  const auto holds_results = [](const Job& job) { return job.use.workers > 0 && job.use.holds_results; };
  if (std::any_of(ledger_.jobs().begin(), ledger_.jobs().end(), holds_results)) wanted = std::max(wanted, 1);
  return std::clamp(wanted, range_.least, range_.most);
}

void Scaler::shrink(Time now) {
  int jobs = counted_jobs();
  if (jobs <= wanted_) {
    surplus_since_.reset();
    return;
  }
  if (!surplus_since_) surplus_since_ = now;

  // A place in the queue is dear, so a dip in demand does not give it up. The newest jobs have waited least.
  const int keep = now - *surplus_since_ >= policy_.idle_time ? wanted_ : range_.most;
  for (const bool started : {false, true}) {
    for (auto job = ledger_.jobs().rbegin(); job != ledger_.jobs().rend() && jobs > keep; ++job) {
      if (job->role != Role::coming || (job->phase() != Phase::pending) != started) continue;
      cancel(*job, now);
      --jobs;
    }
  }

  std::vector<Job*> serving;
  for (Job& job : ledger_.jobs()) {
    if (job.role == Role::serving) serving.push_back(&job);
  }
  // The last goes first: one without workers, then the one that has been idle longest.
  const auto rank = [](const Job* job) { return std::pair{job->use.workers == 0, job->use.idle}; };
  std::stable_sort(serving.begin(), serving.end(), [&](const Job* a, const Job* b) { return rank(a) < rank(b); });
  for (auto left = static_cast<int>(serving.size()); left > wanted_; --left) {
    Job& job = *serving[left - 1];
    if (left <= range_.most && job.use.idle < policy_.idle_time) continue;
    job.become(Role::retiring, now);
    actions_.emplace_back(action::Retire{job.entry.id});
  }
}

void Scaler::cancel(Job& job, Time now) {
  job.become(Role::cancelled, now);
  to_cancel_.push_back(job.entry.id);
  last_event_ = now;
}

void Scaler::report_member_failures(Time now) {
  // Whoever wants jobs next has not been told.
  if (wanted_ == 0) failure_reported_ = false;
  const Hold& hold = backoff_.report.fatal ? backoff_ : pause_;
  // A setback whose wait is over is old news: the next try decides.
  if (!hold || now >= hold.until || failure_reported_) return;
  if (wanted_ > 0 && !any_job_gives_hope()) {
    actions_.emplace_back(hold.report);
    failure_reported_ = true;
  } else if (pause_) {
    warn_once("pause", {false, pause_.report.text, pause_.report.witness});
  }
}

void Scaler::warn_once(const std::string& topic, action::Report report) {
  if (topics_warned_of_.size() >= max_topics_remembered) topics_warned_of_.clear();
  if (topics_warned_of_.insert(topic).second) actions_.emplace_back(std::move(report));
}

bool Scaler::may_submit(Time now) const {
  if (counted_jobs() >= wanted_ || listings_owed_ > 0 || now < backoff_.until) return false;
  if (counted_jobs() + ledger_.count(Role::retiring) >= range_.most) return false;
  // However fast jobs drain, each has one replacement at a time.
  if (static_cast<std::int64_t>(ledger_.jobs().size()) >= 2 * std::int64_t{range_.most}) return false;
  if (!pause_) return true;
  // After a pause, one job tries whether things have mended.
  const auto on_trial = [](const Job& job) { return job.counts() && !job.proven; };
  return now >= pause_.until && std::none_of(ledger_.jobs().begin(), ledger_.jobs().end(), on_trial);
}

bool Scaler::listing_is_due(Time now) const {
  if (ledger_.jobs().empty() && listings_owed_ == 0) return false;
  const Duration calm = last_listing_ - last_event_;
  return now - last_listing_ >= std::clamp(calm / 3, policy_.fastest_listing, policy_.slowest_listing);
}

int Scaler::counted_jobs() const { return ledger_.count(Role::coming) + ledger_.count(Role::serving); }

bool Scaler::any_job_gives_hope() const {
  return std::any_of(ledger_.jobs().begin(), ledger_.jobs().end(),
                     [](const Job& job) { return job.counts() || job.use.workers > 0; });
}

Overview Scaler::overview() const {
  Overview overview{.wanted = wanted_, .any_pending = ledger_.count(Role::coming) > 0, .obstacle = listing_failure_};
  for (const Job& job : ledger_.jobs()) overview.jobs.push_back(job.entry);
  if (counted_jobs() < wanted_ && (backoff_ || pause_)) overview.obstacle = (backoff_ ? backoff_ : pause_).report.text;
  return overview;
}

}  // namespace weft::detail::slurm
