#include "launch/slurm/ledger.hpp"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <unordered_map>

namespace weft::detail::slurm {
namespace {

Job new_job(const std::string& id, Time now) { return {.entry = {id, "PENDING", "None"}, .role_since = now}; }

void update(Job& job, const QueueEntry& entry, Time now, Changes& changes) {
  const Phase before = job.phase();
  job.times_listed_alike =
      job.entry.state == entry.state && job.entry.reason == entry.reason ? job.times_listed_alike + 1 : 1;
  job.times_missed = 0;
  job.entry = entry;
  if (before == Phase::pending && job.phase() != Phase::pending) changes.any_started = true;
  if (job.use.workers > 0) return;

  if (job.phase() == Phase::pending) {
    // It may have been requeued, and then starts afresh. One that we sent away is still unwanted.
    if (job.role == Job::Role::serving || job.role == Job::Role::draining) job.become(Job::Role::coming, now);
    job.empty_since.reset();
  } else if (!job.empty_since) {
    job.empty_since = now;
  }
}

}  // namespace

void Job::become(Role next, Time now) {
  role = next;
  role_since = now;
}

void Ledger::add(const std::string& id, Time now) {
  if (std::ranges::none_of(jobs_, [&](const Job& job) { return job.entry.id == id; }))
    jobs_.push_back(new_job(id, now));
}

void Ledger::apply(const std::vector<JobUse>& uses, Time now, Changes& changes) {
  std::unordered_map<std::string_view, const JobUse*> by_id;
  for (const JobUse& use : uses) by_id.emplace(use.job_id, &use);
  for (Job& job : jobs_) {
    const auto found = by_id.find(job.entry.id);
    const bool first_news = found != by_id.end() && job.use.job_id.empty();
    const int workers_before = job.use.workers;
    if (found != by_id.end()) {
      job.use = *found->second;
    } else {
      job.use.workers = 0;
    }
    const bool present = job.use.workers > 0;

    if (job.role == Job::Role::coming && (present || first_news)) {
      job.become(Job::Role::serving, now);
      // Workers know sooner than squeue does.
      if (job.phase() == Phase::pending) job.entry = {job.entry.id, "RUNNING", "None"};
      changes.any_joined = true;
    }
    if (job.role == Job::Role::serving && job.use.draining) job.become(Job::Role::draining, now);

    if (present) {
      job.empty_since.reset();
    } else if (workers_before > 0 || first_news) {
      job.empty_since = now;
      changes.any_emptied = true;
    }
    const bool lasted = present && job.role == Job::Role::serving && now - job.role_since >= proving_time_;
    if (!job.proven && (job.use.tasks_finished > 0 || lasted)) job.proven = changes.any_proven = true;
  }
}

void Ledger::apply(const std::vector<QueueEntry>& listing, const std::string& script, Time now, Changes& changes) {
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < jobs_.size(); ++i) {
    places.emplace(jobs_[i].entry.id, i);
    ++jobs_[i].times_missed;
  }
  for (const QueueEntry& entry : listing) {
    const bool is_ours = entry.script == script && phase_of(entry.state) < Phase::ending;
    if (is_ours && places.emplace(entry.id, jobs_.size()).second) jobs_.push_back(new_job(entry.id, now));
    if (const auto place = places.find(entry.id); place != places.end())
      update(jobs_[place->second], entry, now, changes);
  }
  for (Job& job : jobs_) {
    // Slurm forgets a job a while after its end. One miss is not trusted, nor any against a connected worker.
    if (job.times_missed >= 2 && job.use.workers == 0) job.entry = {job.entry.id, "FORGOTTEN", "None", job.entry.nodes};
  }

  // An epilogue can take minutes, so a job that is done with its work is not waited for. For one that failed, the
  // state that follows is worth a few more listings.
  const auto lives = [](const Job& job) {
    if (job.phase() == Phase::ending) return !job.proven && job.counts() && job.times_listed_alike < 5;
    return job.phase() != Phase::ended && job.entry.state != "FORGOTTEN";
  };
  const auto gone = std::stable_partition(jobs_.begin(), jobs_.end(), lives);
  std::move(gone, jobs_.end(), std::back_inserter(changes.ended));
  jobs_.erase(gone, jobs_.end());
}

int Ledger::count(Job::Role role) const {
  return static_cast<int>(std::count_if(jobs_.begin(), jobs_.end(), [&](const Job& job) { return job.role == role; }));
}

}  // namespace weft::detail::slurm
