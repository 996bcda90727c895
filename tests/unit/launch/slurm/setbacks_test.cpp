#include "tests/support/catch.hpp"
#include "tests/unit/launch/slurm/simulated_site.hpp"

using namespace std::chrono_literals;
using Start = SimulatedSite::Start;

TEST_CASE("a site's limit on queued jobs is shown, backed off from and topped up to") {
  SimulatedSite site{{10, 10}};
  site.max_queued = 2;
  site.queue_time = 10min;
  site.run(9min);
  CHECK(site.sbatches < 20);
  CHECK_THAT(site.scaler.overview().obstacle, ContainsSubstring("MaxSubmitJobs"));
  site.run(45min);
  CHECK(site.count("RUNNING") == 10);
  CHECK(site.scaler.overview().obstacle.empty());
  CHECK(site.warnings.size() == 1);
  CHECK(site.failures.empty());
}

TEST_CASE("while squeue does not answer, jobs count as alive") {
  SimulatedSite site{{2, 2}};
  site.squeue_answers = false;
  site.run(1min);
  site.jobs[0].end("NODE_FAIL");
  site.run(1h);
  CHECK(site.sbatches == 2);
  CHECK(site.scancels == 0);
  CHECK(site.warnings.size() == 1);
  CHECK_THAT(site.scaler.overview().obstacle, ContainsSubstring("unknown"));

  site.squeue_answers = true;
  site.forgets_ended_jobs = GENERATE(false, true);
  site.run(2min);
  CHECK(site.count("RUNNING") == 2);
  CHECK(site.sbatches == 3);
}

TEST_CASE("after an sbatch that did not answer, none follows until squeue has") {
  SimulatedSite site{{2, 2}};
  site.sbatch_answers = site.squeue_answers = false;
  site.run(10min);
  CHECK(site.sbatches == 1);
  CHECK(site.scaler.may_have_strays());
  site.sbatch_answers = site.squeue_answers = true;
  site.run(10min);
  CHECK(site.sbatches == 2);
  CHECK(site.scaler.overview().jobs.size() == 2);
}

TEST_CASE("three jobs that die before a worker joins pause the submissions until one works") {
  SimulatedSite site{{0, 4}};
  site.start = Start::dies;
  site.demand.slots = 1;
  site.run(1min);
  CHECK(site.sbatches == 3);
  CHECK(site.warnings.size() == 1);
  REQUIRE(site.failures.size() == 1);
  CHECK_THAT(site.failures[0].text, ContainsSubstring("FAILED (NonZeroExitCode)"));
  CHECK(site.failures[0].witness.value().id == "2");

  site.demand.slots = 4;
  site.run(1h);
  CHECK(site.sbatches < 10);
  site.start = Start::joins;
  site.run(40min);
  CHECK(site.count("RUNNING") == 4);
  CHECK(site.scaler.overview().obstacle.empty());
}

TEST_CASE("dying jobs are only a warning while another works") {
  SimulatedSite site{{1, 1}};
  site.run(1min);
  site.start = Start::dies;
  site.scaler.set_range({5, 5});
  site.run(30s);
  CHECK(site.failures.empty());
  CHECK_THAT(site.warnings.back().text, ContainsSubstring("paused"));
}

TEST_CASE("jobs whose workers join and die at once count as dying too") {
  SimulatedSite site{{1, 1}};
  for (int i = 0; i < 3; ++i) {
    site.run(6s);
    site.jobs.back().end("OUT_OF_MEMORY");
  }
  site.run(10s);
  CHECK_THAT(site.failures.at(0).text, ContainsSubstring("OUT_OF_MEMORY"));
}

TEST_CASE("ten jobs that are pre-empted after useful work are just replaced") {
  const char* state = GENERATE("PREEMPTED", "NODE_FAIL");
  SimulatedSite site{{1, 1}};
  for (int i = 0; i < 10; ++i) {
    site.run(6s);
    site.jobs.back().use.tasks_finished = 1;
    site.jobs.back().end(state);
  }
  site.run(6s);
  CHECK(site.count(state) == 10);
  CHECK(site.count("RUNNING") == 1);
  CHECK(site.warnings.size() + site.failures.size() == 0);
}

TEST_CASE("a requeued job is waited for, not doubled") {
  SimulatedSite site{{1, 1}};
  site.run(1min);
  site.queue_time = 1h;
  site.jobs[0].end("PENDING");
  site.run(30min);
  CHECK(site.scaler.overview().any_pending);
  site.run(1h);
  CHECK(site.count("RUNNING") == 1);
  CHECK(site.sbatches == 1);
}

TEST_CASE("a job that runs without ever bringing a worker is cancelled and reported") {
  SimulatedSite site{{1, 1}};
  site.start = Start::hangs;
  site.run(11min);
  CHECK(site.count("CANCELLED") == 1);
  CHECK_THAT(site.warnings.at(0).text, ContainsSubstring("without a worker"));
}

TEST_CASE("a refusal is fatal, but not to a task that comes after it has been mended") {
  SimulatedSite site{{0, 4}};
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

TEST_CASE("the reason of a pending job decides between patience, a warning and failure") {
  SimulatedSite site{{2, 2}};
  site.queue_time = 100h;
  SECTION("a limit on all of a user's jobs") {
    site.pending_reason = "QOSMaxCpuPerUserLimit";
    site.run(1h);
    CHECK(site.count("PENDING") == 2);
    CHECK(site.warnings.size() + site.failures.size() == 0);
    CHECK(site.scaler.overview().jobs.at(0).reason == site.pending_reason);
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
    CHECK_FALSE(site.scaler.overview().any_pending);
  }
}
