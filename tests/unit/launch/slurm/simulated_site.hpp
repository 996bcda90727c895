#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "launch/slurm/scaler.hpp"

/// A Slurm and its workers in simulated time, around a real `Scaler`.
struct SimulatedSite {
  using Time = weft::detail::Time;
  using Duration = weft::detail::Duration;

  struct Job {
    weft::detail::slurm::QueueEntry entry;
    Time submitted;
    weft::detail::slurm::JobUse use{};  ///< Without an id until a worker joins.
    bool retired = false;

    [[nodiscard]] bool lives() const { return entry.state == "PENDING" || entry.state == "RUNNING"; }
    void end(const char* state) {
      entry.state = state;
      use.workers = 0;
    }
  };

  enum class Start { joins, dies, hangs };

  explicit SimulatedSite(weft::detail::slurm::JobRange range, int slots_per_job = 1)
      : scaler{{}, slots_per_job, "ours"} {
    scaler.set_range(range);
  }

  void run(Duration span) {
    constexpr std::chrono::milliseconds tick{200};
    for (const Time end = now + span; now < end; now += tick) {
      for (Job& job : jobs) advance(job, tick);
      while (take_turn()) continue;
    }
  }

  [[nodiscard]] int count(const std::string& state) const {
    return static_cast<int>(
        std::count_if(jobs.begin(), jobs.end(), [&](auto& job) { return job.entry.state == state; }));
  }

  weft::detail::slurm::Scaler scaler;
  Time now{std::chrono::hours{1}};
  std::vector<Job> jobs;

  // What a test sets.
  weft::detail::slurm::Demand demand;
  Duration queue_time = std::chrono::seconds{3};
  std::string pending_reason = "Priority";
  Start start = Start::joins;
  int max_queued = 1000;
  std::string refusal;
  bool sbatch_answers = true;
  bool squeue_answers = true;
  bool scancel_works = true;
  bool forgets_ended_jobs = false;
  bool workers_obey = true;

  // What it checks.
  int sbatches = 0;
  int squeues = 0;
  int scancels = 0;
  std::vector<weft::detail::slurm::action::Report> warnings;
  std::vector<weft::detail::slurm::action::Report> failures;

 private:
  void advance(Job& job, Duration tick) const {
    if (job.entry.state == "PENDING") {
      job.entry.reason = pending_reason;
      if (now - job.submitted < queue_time) return;
      job.entry.state = start == Start::dies ? "FAILED" : "RUNNING";
      job.entry.reason = start == Start::dies ? "NonZeroExitCode" : "None";
      if (start == Start::joins) job.use = {job.entry.id, 1};
    }
    job.use.idle = demand.slots == 0 ? job.use.idle + tick : Duration::zero();
    if (job.lives() && job.retired && workers_obey) job.end("COMPLETED");
  }

  bool take_turn() {
    demand.jobs.clear();
    for (const Job& job : jobs) {
      if (!job.use.job_id.empty()) demand.jobs.push_back(job.use);
    }
    const auto actions = scaler.step(demand, now);
    for (const auto& action : actions) std::visit([&](const auto& one) { perform(one); }, action);
    return !actions.empty();
  }

  void perform(weft::detail::slurm::action::Submit) {
    using Outcome = weft::detail::slurm::Submission::Outcome;
    ++sbatches;
    if (!refusal.empty()) return scaler.submitted({Outcome::refused, "", refusal}, now);
    if (count("PENDING") >= max_queued) return scaler.submitted({Outcome::deferred, "", "MaxSubmitJobs"}, now);
    const std::string id = std::to_string(jobs.size());
    jobs.push_back({{id, "PENDING", "None", "", "ours"}, now});
    scaler.submitted({sbatch_answers ? Outcome::accepted : Outcome::unknown, sbatch_answers ? id : ""}, now);
  }

  void perform(weft::detail::slurm::action::List) {
    ++squeues;
    if (!squeue_answers) return scaler.listing_failed("squeue printed nothing", now);
    std::vector<weft::detail::slurm::QueueEntry> listing{{"9999", "PENDING", "PartitionTimeLimit", "", "another's"}};
    for (const Job& job : jobs) {
      if (job.lives() || !forgets_ended_jobs) listing.push_back(job.entry);
    }
    scaler.listed(listing, now);
  }

  void perform(const weft::detail::slurm::action::Cancel& cancel) {
    ++scancels;
    for (const std::string& id : cancel.job_ids) {
      if (Job& job = jobs.at(std::stoul(id)); scancel_works && job.lives()) job.end("CANCELLED");
    }
  }

  void perform(const weft::detail::slurm::action::Retire& retire) { jobs.at(std::stoul(retire.job_id)).retired = true; }

  void perform(const weft::detail::slurm::action::Report& report) {
    (report.fatal ? failures : warnings).push_back(report);
  }
};
