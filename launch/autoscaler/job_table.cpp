#include "launch/autoscaler/job_table.hpp"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <unordered_map>

namespace weft::detail::launch {
namespace {

using Phase = WorkerJob::Phase;

/// How many listings a job that failed may stay in `JobState::completing` before it is treated as ended.
constexpr int max_listings_while_completing = 5;

WorkerJob new_job(const std::string& id, Time now) {
  return {.status = {id, JobState::pending, "PENDING"}, .phase_since = now};
}

void update(WorkerJob& job, const JobStatus& status, Time now, JobChanges& changes) {
  const bool is_alike = job.status.state_name == status.state_name && job.status.reason == status.reason;
  job.times_listed_alike = is_alike ? job.times_listed_alike + 1 : 1;
  job.times_missed = 0;
  if (job.status.state == JobState::pending && status.state != JobState::pending) changes.any_started = true;
  job.status = status;
  if (status.state != JobState::suspended) {
    job.suspended_since.reset();
  } else if (!job.suspended_since) {
    job.suspended_since = now;
    changes.suspended.push_back(status.id);
  }
  job.long_suspended = job.long_suspended && job.suspended_since;
  if (job.activity.workers > 0) return;

  if (status.state == JobState::pending) {
    // A job that was requeued starts afresh, unless the autoscaler had already retired or cancelled it.
    if (job.phase == Phase::serving || job.phase == Phase::draining) job.set_phase(Phase::starting, now);
    job.empty_since.reset();
  } else if (status.state == JobState::suspended) {
    job.empty_since.reset();
  } else if (!job.empty_since) {
    job.empty_since = now;
  }
}

// A node's cleanup can take minutes, so a completing job normally counts as ended. A job that failed is kept for a few
// more listings, since its final state tells the user why.
bool is_live(const WorkerJob& job) {
  if (job.status.state != JobState::completing) return job.status.state < JobState::completing;
  return !job.healthy && job.is_active() && job.times_listed_alike < max_listings_while_completing;
}

}  // namespace

void WorkerJob::set_phase(Phase next, Time now) {
  phase = next;
  phase_since = now;
}

void JobTable::add(const std::string& id, Time now) {
  if (std::ranges::none_of(jobs_, [&](const WorkerJob& job) { return job.status.id == id; }))
    jobs_.push_back(new_job(id, now));
}

void JobTable::apply(const std::vector<JobActivity>& activities, Time now, JobChanges& changes) {
  std::unordered_map<std::string_view, const JobActivity*> by_id;
  for (const JobActivity& activity : activities) by_id.emplace(activity.job_id, &activity);
  for (WorkerJob& job : jobs_) {
    const auto found = by_id.find(job.status.id);
    const bool is_first_activity = found != by_id.end() && job.activity.job_id.empty();
    const int workers_before = job.activity.workers;
    if (found != by_id.end()) {
      changes.any_fell_silent |= found->second->silent && !job.activity.silent;
      job.activity = *found->second;
    } else {
      job.activity.workers = 0;
      job.activity.has_immovable_actor = false;
    }
    const bool has_workers = job.activity.workers > 0;

    if (job.phase == Phase::starting && (has_workers || is_first_activity)) {
      job.set_phase(Phase::serving, now);
      // A worker's connection shows that its job runs before the next listing does.
      if (job.status.state == JobState::pending) job.status = {job.status.id, JobState::running, "RUNNING"};
      changes.any_joined = true;
    }
    if (job.phase == Phase::retiring && job.activity.has_immovable_actor) job.set_phase(Phase::serving, now);
    if (job.phase == Phase::serving && job.activity.draining) job.set_phase(Phase::draining, now);

    if (has_workers) {
      job.empty_since.reset();
    } else if (workers_before > 0 || is_first_activity) {
      job.empty_since = now;
      changes.any_emptied = true;
    }
    job.long_suspended = job.suspended_since && now - *job.suspended_since >= suspension_timeout_;
    const bool lasted = has_workers && job.phase == Phase::serving && now - job.phase_since >= min_healthy_uptime_;
    if (!job.healthy && (job.activity.tasks_finished > 0 || lasted)) job.healthy = changes.any_became_healthy = true;
  }
}

void JobTable::apply(const std::vector<JobStatus>& listing, Time now, JobChanges& changes) {
  std::unordered_map<std::string, std::size_t> index_by_id;
  for (std::size_t i = 0; i < jobs_.size(); ++i) {
    index_by_id.emplace(jobs_[i].status.id, i);
    ++jobs_[i].times_missed;
  }
  for (const JobStatus& status : listing) {
    const bool may_adopt = status.is_own && status.state < JobState::completing;
    if (may_adopt && index_by_id.emplace(status.id, jobs_.size()).second) jobs_.push_back(new_job(status.id, now));
    if (const auto found = index_by_id.find(status.id); found != index_by_id.end())
      update(jobs_[found->second], status, now, changes);
  }
  for (WorkerJob& job : jobs_) {
    // The batch system stops listing a job a while after its end. A single listing without the job is not trusted, and
    // no number of them is while a worker of the job is connected.
    if (job.times_missed >= 2 && job.activity.workers == 0)
      job.status = {.id = job.status.id, .state = JobState::forgotten, .nodes = job.status.nodes};
  }

  const auto first_ended = std::stable_partition(jobs_.begin(), jobs_.end(), is_live);
  std::move(first_ended, jobs_.end(), std::back_inserter(changes.ended));
  jobs_.erase(first_ended, jobs_.end());
}

int JobTable::count(Phase phase) const { return static_cast<int>(std::ranges::count(jobs_, phase, &WorkerJob::phase)); }

int JobTable::active_count() const { return static_cast<int>(std::ranges::count_if(jobs_, &WorkerJob::is_active)); }

}  // namespace weft::detail::launch
