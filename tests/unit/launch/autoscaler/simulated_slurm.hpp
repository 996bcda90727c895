#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "launch/autoscaler/autoscaler_core.hpp"
#include "launch/slurm/queue.hpp"

namespace launch = weft::detail::launch;
namespace slurm = weft::detail::slurm;

/// A simulated Slurm cluster and its workers, which drive a real AutoscalerCore in simulated time.
struct SimulatedSlurm {
  using Time = weft::detail::Time;
  using Duration = weft::detail::Duration;

  static constexpr const char* own_script = "own.sbatch";

  struct Job {
    slurm::QueueEntry entry;
    Time submitted;
    launch::JobActivity activity{};  ///< Its job id is empty until a worker joins.
    bool retired = false;

    [[nodiscard]] bool is_live() const {
      return entry.state == "PENDING" || entry.state == "RUNNING" || entry.state == "SUSPENDED";
    }
    void end(const char* state) {
      entry.state = state;
      activity.workers = 0;
    }
  };

  /// What a job does when it leaves the queue.
  enum class Start { joins, dies, hangs };

  explicit SimulatedSlurm(launch::JobRange range, int slots_per_job = 1)
      : core{{}, {"Slurm", "squeue", "scontrol show job", own_script, slots_per_job}} {
    core.set_range(range);
  }

  void run(Duration span) {
    constexpr std::chrono::milliseconds tick{200};
    for (const Time end = now + span; now < end; now += tick) {
      for (Job& job : jobs) advance(job, tick);
      while (step()) continue;
    }
  }

  [[nodiscard]] int count(const std::string& state) const {
    return static_cast<int>(
        std::count_if(jobs.begin(), jobs.end(), [&](auto& job) { return job.entry.state == state; }));
  }

  launch::AutoscalerCore core;
  Time now{std::chrono::hours{1}};
  std::vector<Job> jobs;

  // Inputs, which a test sets.
  launch::Demand demand;
  Duration queue_time = std::chrono::seconds{3};
  std::string pending_reason = "Priority";
  Start start = Start::joins;
  int max_queued = 1000;
  std::string refusal;
  bool sbatch_answers = true;
  bool squeue_answers = true;
  bool scancel_works = true;
  bool forgets_ended_jobs = false;
  bool workers_drain_when_told = true;
  bool actor_comes_before_retirement = false;  ///< A job gets an immovable actor just as it has been chosen.

  // Outputs, which a test checks.
  int sbatches = 0;
  int squeues = 0;
  int scancels = 0;
  std::vector<std::string> notes;
  std::vector<launch::action::Alert> warnings;
  std::vector<launch::action::Alert> failures;

 private:
  void advance(Job& job, Duration tick) const {
    if (job.entry.state == "PENDING") {
      job.entry.reason = pending_reason;
      if (now - job.submitted < queue_time) return;
      job.entry.state = start == Start::dies ? "FAILED" : "RUNNING";
      job.entry.reason = start == Start::dies ? "NonZeroExitCode" : "None";
      if (start == Start::joins) job.activity = {job.entry.id, 1};
    }
    job.activity.idle = demand.slots == 0 ? job.activity.idle + tick : Duration::zero();
    if (job.is_live() && job.retired && workers_drain_when_told) job.end("COMPLETED");
  }

  bool step() {
    demand.jobs.clear();
    for (const Job& job : jobs) {
      if (!job.activity.job_id.empty()) demand.jobs.push_back(job.activity);
    }
    const auto actions = core.step(demand, now);
    for (const auto& action : actions) std::visit([&](const auto& one) { perform(one); }, action);
    return !actions.empty();
  }

  void perform(launch::action::Submit) {
    using Outcome = launch::Submission::Outcome;
    ++sbatches;
    if (!refusal.empty()) return core.on_submitted({Outcome::refused, "", refusal}, now);
    if (count("PENDING") >= max_queued) return core.on_submitted({Outcome::deferred, "", "MaxSubmitJobs"}, now);
    const std::string id = std::to_string(jobs.size());
    jobs.push_back({{id, "PENDING", "None", "", own_script}, now});
    core.on_submitted({sbatch_answers ? Outcome::accepted : Outcome::unknown, sbatch_answers ? id : ""}, now);
  }

  void perform(launch::action::List) {
    ++squeues;
    if (!squeue_answers) return core.on_listing_failed("squeue printed nothing", now);
    std::vector listing{slurm::job_status({"9999", "PENDING", "PartitionTimeLimit", "", "other.sbatch"}, own_script)};
    for (const Job& job : jobs) {
      if (job.is_live() || !forgets_ended_jobs) listing.push_back(slurm::job_status(job.entry, own_script));
    }
    core.on_listed(listing, now);
  }

  void perform(const launch::action::Cancel& cancel) {
    ++scancels;
    for (const std::string& id : cancel.job_ids) {
      if (Job& job = jobs.at(std::stoul(id)); scancel_works && job.is_live()) job.end("CANCELLED");
    }
  }

  void perform(const launch::action::Retire& retire) {
    Job& job = jobs.at(std::stoul(retire.job_id));
    job.activity.has_immovable_actor |= actor_comes_before_retirement;
    job.retired = !job.activity.has_immovable_actor;
  }

  void perform(const launch::action::Note& note) { notes.push_back(note.text); }

  void perform(const launch::action::Alert& alert) { (alert.fatal ? failures : warnings).push_back(alert); }
};
