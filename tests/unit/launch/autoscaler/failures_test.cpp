#include "launch/autoscaler/submit_throttle.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/launch/autoscaler/simulated_slurm.hpp"

using namespace std::chrono_literals;
using Start = SimulatedSlurm::Start;

TEST_CASE("a site's limit on queued jobs is shown, backed off from and topped up to") {
  SimulatedSlurm site{{10, 10}};
  site.max_queued = 2;
  site.queue_time = 10min;
  site.run(9min);
  CHECK(site.sbatches < 20);
  CHECK_THAT(site.core.status().problem, ContainsSubstring("MaxSubmitJobs"));
  site.run(45min);
  CHECK(site.count("RUNNING") == 10);
  CHECK(site.core.status().problem.empty());
  CHECK(site.warnings.size() == 1);
  CHECK(site.failures.empty());
}

TEST_CASE("while squeue does not answer, jobs count as alive") {
  SimulatedSlurm site{{2, 2}};
  site.squeue_answers = false;
  site.run(1min);
  site.jobs[0].end("NODE_FAIL");
  site.run(1h);
  CHECK(site.sbatches == 2);
  CHECK(site.scancels == 0);
  CHECK(site.warnings.size() == 1);
  CHECK_THAT(site.core.status().problem, ContainsSubstring("unknown"));

  site.squeue_answers = true;
  site.forgets_ended_jobs = GENERATE(false, true);
  site.run(2min);
  CHECK(site.count("RUNNING") == 2);
  CHECK(site.sbatches == 3);
}

TEST_CASE("after an sbatch that did not answer, none follows until squeue has") {
  SimulatedSlurm site{{2, 2}};
  site.sbatch_answers = site.squeue_answers = false;
  site.run(10min);
  CHECK(site.sbatches == 1);
  CHECK(site.core.may_have_untracked_jobs());
  site.sbatch_answers = site.squeue_answers = true;
  site.run(10min);
  CHECK(site.sbatches == 2);
  CHECK(site.core.status().jobs.size() == 2);
}

TEST_CASE("three jobs that die before a worker joins pause the submissions until one works") {
  SimulatedSlurm site{{0, 4}};
  site.start = Start::dies;
  site.demand.slots = 1;
  site.run(1min);
  CHECK(site.sbatches == 3);
  CHECK(site.warnings.size() == 1);
  REQUIRE(site.failures.size() == 1);
  CHECK_THAT(site.failures[0].text, ContainsSubstring("FAILED (NonZeroExitCode)"));
  CHECK(site.failures[0].failed_job.value().id == "2");

  site.demand.slots = 4;
  site.run(1h);
  CHECK(site.sbatches < 10);
  site.start = Start::joins;
  site.run(40min);
  CHECK(site.count("RUNNING") == 4);
  CHECK(site.core.status().problem.empty());
}

TEST_CASE("dying jobs are only a warning while another works") {
  SimulatedSlurm site{{1, 1}};
  site.run(1min);
  site.start = Start::dies;
  site.core.set_range({5, 5});
  site.run(30s);
  CHECK(site.failures.empty());
  CHECK_THAT(site.warnings.back().text, ContainsSubstring("paused"));
}

TEST_CASE("jobs whose workers join and die at once count as dying too") {
  SimulatedSlurm site{{1, 1}};
  for (int i = 0; i < 3; ++i) {
    site.run(6s);
    site.jobs.back().end("OUT_OF_MEMORY");
  }
  site.run(10s);
  CHECK_THAT(site.failures.at(0).text, ContainsSubstring("OUT_OF_MEMORY"));
}

TEST_CASE("ten jobs that are pre-empted after useful work are just replaced") {
  const char* state = GENERATE("PREEMPTED", "NODE_FAIL");
  SimulatedSlurm site{{1, 1}};
  for (int i = 0; i < 10; ++i) {
    site.run(6s);
    site.jobs.back().activity.tasks_finished = 1;
    site.jobs.back().end(state);
  }
  site.run(6s);
  CHECK(site.count(state) == 10);
  CHECK(site.notes.size() == (std::string_view{state} == "PREEMPTED" ? 10 : 0));
  CHECK(site.count("RUNNING") == 1);
  CHECK(site.warnings.size() + site.failures.size() == 0);
}

TEST_CASE("a requeued job is waited for, not replaced") {
  SimulatedSlurm site{{1, 1}};
  site.run(1min);
  site.queue_time = 1h;
  site.jobs[0].end("PENDING");
  site.run(30min);
  CHECK(site.core.status().any_pending);
  site.run(1h);
  CHECK(site.count("RUNNING") == 1);
  CHECK(site.sbatches == 1);
}

TEST_CASE("a suspended job is waited for, replaced after two minutes, and kept until it has resumed") {
  SimulatedSlurm site{{1, 1}};
  site.run(1h);
  site.jobs[0].entry.state = "SUSPENDED";
  site.jobs[0].activity.silent = true;
  site.run(2s);
  CHECK(site.core.status().any_pending);
  site.run(110s);
  CHECK(site.sbatches == 1);
  site.jobs[0].activity.workers = 0;
  site.run(1h);
  CHECK((site.count("SUSPENDED") == 1 && site.count("RUNNING") == 1));

  site.jobs[0].entry.state = "RUNNING";
  site.jobs[0].activity = {"0", 1};
  site.run(1min);
  CHECK((site.count("RUNNING") == 1 && site.sbatches == 2 && site.scancels == 0));
  CHECK(site.warnings.size() + site.failures.size() == 0);
  CHECK(site.notes == std::vector<std::string>{"Slurm has suspended worker job 0"});
}

TEST_CASE("a job that is requeued while it is being released does not hold up a new one") {
  SimulatedSlurm site{{0, 1}};
  site.workers_drain_when_told = false;
  site.demand.slots = 1;
  site.run(1min);
  site.demand.slots = 0;
  site.run(1min);
  REQUIRE(site.jobs.at(0).retired);
  site.queue_time = 1h;
  site.jobs[0].end("PENDING");
  site.demand.slots = 1;
  site.run(10s);
  CHECK((site.count("CANCELLED") == 1 && site.count("PENDING") == 1));
}

TEST_CASE("a job that runs without ever bringing a worker is cancelled and reported") {
  SimulatedSlurm site{{1, 1}};
  site.start = Start::hangs;
  site.run(11min);
  CHECK(site.count("CANCELLED") == 1);
  CHECK_THAT(site.warnings.at(0).text, ContainsSubstring("without a worker"));
}

TEST_CASE("a refusal is fatal, but not to a task that comes after it has been fixed") {
  SimulatedSlurm site{{0, 4}};
  site.refusal = "Invalid account";
  site.demand.slots = 4;
  site.run(1s);
  CHECK(site.sbatches == 1);
  CHECK_THAT(site.failures.at(0).text, ContainsSubstring("Invalid account"));
  site.demand.slots = 0;
  site.run(1h);
  site.refusal.clear();
  site.demand.slots = 1;
  site.run(10s);
  CHECK(site.failures.size() == 1);
  CHECK(site.count("RUNNING") == 1);
}

TEST_CASE("the reason of a pending job decides between waiting, a warning and failure") {
  SimulatedSlurm site{{2, 2}};
  site.queue_time = 100h;
  SECTION("a limit on all of a user's jobs") {
    site.pending_reason = "QOSMaxCpuPerUserLimit";
    site.run(1h);
    CHECK(site.count("PENDING") == 2);
    CHECK(site.warnings.size() + site.failures.size() == 0);
    CHECK(site.core.status().jobs.at(0).reason == site.pending_reason);
  }
  SECTION("a hold") {
    site.pending_reason = "JobHeldAdmin";
    site.run(1h);
    CHECK(site.count("PENDING") == 2);
    CHECK(site.warnings.size() == 1);
    CHECK(site.failures.empty());
  }
  SECTION("a limit of one partition among several") {
    site.pending_reason = "PartitionTimeLimit";
    site.run(200ms);
    for (auto& job : site.jobs) job.entry.partitions = "short,long";
    site.run(1h);
    CHECK(site.count("PENDING") == 2);
    CHECK(site.failures.empty());
  }
  SECTION("a limit on one job") {
    site.pending_reason = "QOSMaxWallDurationPerJobLimit";
    site.run(30s);
    CHECK(site.count("CANCELLED") == 2);
    CHECK(site.sbatches == 2);
    CHECK_THAT(site.failures.at(0).text, ContainsSubstring(site.pending_reason));
    CHECK_FALSE(site.core.status().any_pending);
  }
}

TEST_CASE("the throttle doubles its backoff up to 32 times, until a submission is accepted") {
  launch::SubmitThrottle throttle{{.backoff = 1s}};
  const SimulatedSlurm::Time now{1h};
  for (const auto wait : {1s, 2s, 4s, 8s, 16s, 32s, 32s}) {
    throttle.on_declined({.text = "busy"}, now);
    CHECK_FALSE(throttle.allows_submission(false, now + wait - 1ms));
    CHECK(throttle.allows_submission(false, now + wait));
  }
  CHECK_FALSE(throttle.due_alert(true, false, now));
  throttle.on_accepted();
  CHECK(throttle.allows_submission(false, now));
  CHECK(throttle.cause().empty());
}

TEST_CASE("the throttle's pause is fatal once, and only without a viable job") {
  launch::SubmitThrottle throttle{{.pause = 1min}};
  const SimulatedSlurm::Time now{1h};
  CHECK(throttle.pause({true, "first"}, now));
  CHECK_FALSE(throttle.pause({true, "second"}, now + 1s));
  CHECK_FALSE(throttle.due_alert(true, true, now).value().fatal);
  CHECK(throttle.due_alert(true, false, now).value().fatal);
  CHECK_FALSE(throttle.due_alert(true, false, now));

  CHECK(throttle.allows_submission(false, now + 1min));
  CHECK_FALSE(throttle.allows_submission(true, now + 1min));
  throttle.on_job_healthy();
  CHECK(throttle.allows_submission(true, now));
}

TEST_CASE("the job table adopts a live own job, and forgets it after two listings without it") {
  using Listing = std::vector<launch::JobStatus>;
  launch::JobTable table{launch::ScalingPolicy{}};
  launch::JobChanges changes;
  table.apply(
      Listing{{.id = "1", .is_own = true}, {.id = "2"}, {.id = "3", .state = launch::JobState::exited, .is_own = true}},
      {}, changes);
  REQUIRE(table.jobs().size() == 1);
  table.apply(Listing{}, {}, changes);
  CHECK(changes.ended.empty());
  table.apply(Listing{}, {}, changes);
  CHECK(changes.ended.at(0).status.id == "1");
  CHECK(table.jobs().empty());
}

TEST_CASE("the preemption of a pool's last job is reported, although it is first listed as completing") {
  SimulatedSlurm site{{0, 1}};
  site.demand.slots = 1;
  site.run(30s);
  site.demand.slots = 0;
  site.jobs.at(0).end("COMPLETING");
  site.run(20s);
  site.jobs[0].end("PREEMPTED");
  site.run(2min);
  CHECK(std::ranges::count(site.notes, "worker job 0 was preempted") == 1);
  const int listings = site.squeues;
  site.run(1h);
  CHECK(site.squeues == listings);
}
