#include "tests/support/catch.hpp"
#include "tests/unit/launch/autoscaler/simulated_slurm.hpp"

using namespace std::chrono_literals;

TEST_CASE("one task gets one job, which is not cancelled while it queues") {
  SimulatedSlurm site{{0, 10}, 4};
  site.run(1min);
  CHECK(site.sbatches + site.squeues == 0);
  site.demand.slots = 1;
  site.run(2s);
  CHECK(site.core.status().any_pending);
  site.run(5min);
  CHECK(site.sbatches == 1);
  CHECK(site.scancels == 0);
  CHECK(site.count("RUNNING") == 1);
  CHECK_FALSE(site.core.status().any_pending);
}

TEST_CASE("a backlog asks for all its jobs at once, up to the maximum") {
  SimulatedSlurm site{{0, 4}};
  site.demand.slots = 10;
  site.run(200ms);
  CHECK(site.count("PENDING") == 4);
  site.run(5min);
  CHECK(site.sbatches == 4);
}

TEST_CASE("idle jobs are retired after 30 s, down to the minimum, without scancel") {
  SimulatedSlurm site{{1, 4}};
  site.demand.slots = 10;
  site.run(10s);
  site.demand.slots = 0;
  site.run(29s);
  CHECK(site.count("RUNNING") == 4);
  site.run(1min);
  CHECK(site.count("RUNNING") == 1);
  CHECK(site.count("COMPLETED") == 3);
  CHECK(site.scancels == 0);
  CHECK(site.warnings.empty());
}

TEST_CASE("one job stays while results have nowhere else to go") {
  SimulatedSlurm site{{0, 2}};
  site.demand.slots = 2;
  site.run(10s);
  site.demand.slots = 0;
  for (auto& job : site.jobs) job.activity.holds_results = true;
  site.run(5min);
  CHECK(site.count("RUNNING") == 1);
  for (auto& job : site.jobs) job.activity.holds_results = false;
  site.run(5s);
  CHECK(site.count("RUNNING") == 0);
}

TEST_CASE("queued jobs outlast a dip in demand but not its end") {
  SimulatedSlurm site{{0, 3}};
  site.queue_time = 1h;
  for (const int slots : {3, 0, 3, 1}) {
    site.demand.slots = slots;
    site.run(20s);
  }
  CHECK(site.scancels == 0);
  site.run(20s);
  CHECK(site.sbatches == 3);
  CHECK(site.count("CANCELLED") == 2);
  CHECK(site.jobs[0].is_live());
}

TEST_CASE("scaling down releases queued jobs first, then busy ones, at once") {
  SimulatedSlurm site{{2, 2}};
  site.demand.slots = 100;
  site.run(10s);
  site.core.set_range({3, 3});
  site.run(1s);
  site.core.set_range({1, 1});
  site.run(1s);
  CHECK(site.jobs.at(2).entry.state == "CANCELLED");
  CHECK(site.count("COMPLETED") == 1);
  CHECK(site.count("RUNNING") == 1);
}

TEST_CASE("memory pressure or a lack of resources adds jobs, each given time to help") {
  SimulatedSlurm site{{0, 3}, 64};
  bool& want = GENERATE(true, false) ? site.demand.memory_pressure : site.demand.lacks_resources;
  site.demand.slots = 1;
  site.run(1min);
  site.queue_time = 10min;
  want = true;
  site.run(10min + 5s);
  CHECK(site.sbatches == 2);
  site.run(1h);
  CHECK(site.count("RUNNING") == 3);
  CHECK(site.sbatches == 3);
  want = false;
  site.demand.slots = 0;
  site.run(1min);
  CHECK(site.count("RUNNING") == 0);
}

TEST_CASE("a draining job is replaced while it still runs, and only once") {
  SimulatedSlurm site{{0, 1}};
  site.demand.slots = 5;
  site.run(1min);
  site.jobs[0].activity.draining = true;
  site.run(4min);
  CHECK(site.count("RUNNING") == 2);
  site.jobs[0].end("COMPLETED");
  site.run(1min);
  CHECK(site.sbatches == 2);
  CHECK(site.scancels == 0);
}

TEST_CASE("scancel ends a retired job that does not leave, and is repeated if it is lost") {
  SimulatedSlurm site{{1, 1}};
  site.workers_drain_when_told = site.scancel_works = false;
  site.run(10s);
  site.core.set_range({0, 0});
  SECTION("its workers stay") {
    site.run(9min);
    CHECK(site.scancels == 0);
    site.run(65s);
  }
  SECTION("its workers leave, but not its script") {
    site.jobs[0].activity.workers = 0;
    site.run(20s);
  }
  CHECK(site.scancels == 1);
  site.scancel_works = true;
  site.run(1min);
  CHECK(site.count("CANCELLED") == 1);
  CHECK(site.core.status().jobs.empty());
}

TEST_CASE("a queue without events is listed twice a minute") {
  SimulatedSlurm site{{50, 50}};
  site.run(10min);
  const int before = site.squeues;
  site.run(10min);
  CHECK(site.squeues - before == 20);
  CHECK(before < 50);
}

TEST_CASE("the target covers the backlog in whole jobs, within the range") {
  const auto [slots, jobs] = GENERATE(table<std::uint64_t, int>({{0, 1}, {8, 2}, {9, 3}, {1000, 5}}));
  launch::ScalingTarget target{{}, 4};
  target.update({.slots = slots}, launch::JobTable{launch::ScalingPolicy{}}, {1, 5}, {});
  CHECK(target.jobs() == jobs);
}

TEST_CASE("the listing interval is a third of the time since the last event, within its bounds") {
  const auto [quiet, interval] = GENERATE(table<int, int>({{0, 1}, {30, 10}, {3600, 30}}));
  launch::ListingSchedule schedule{launch::ScalingPolicy{}};
  const SimulatedSlurm::Time listed{2h};
  schedule.on_event(listed - quiet * 1s);
  schedule.on_listed(listed);
  CHECK_FALSE(schedule.is_due(listed + interval * 1s - 1ms));
  CHECK(schedule.is_due(listed + interval * 1s));
}

TEST_CASE("a job with an immovable actor stays while others go, and the log says so once") {
  const launch::JobRange range = GENERATE(launch::JobRange{0, 3}, launch::JobRange{0, 0});
  const std::size_t kept = GENERATE(0, 2);
  SimulatedSlurm site{{3, 3}};
  site.run(10s);
  site.jobs[kept].activity.has_immovable_actor = true;
  site.core.set_range(range);
  site.run(1h);
  CHECK(site.jobs[kept].entry.state == "RUNNING");
  CHECK(site.count("COMPLETED") == 2);
  CHECK(site.sbatches == 3);
  CHECK_THAT(site.core.status().surplus, ContainsSubstring("job " + std::to_string(kept) + " stays above the target"));
  CHECK(site.notes == std::vector{site.core.status().surplus});

  site.jobs[kept].activity.has_immovable_actor = false;
  site.run(1min);
  CHECK(site.count("COMPLETED") == 3);
  CHECK(site.core.status().surplus.empty());
}

TEST_CASE("jobs with immovable actors are those that make up the target") {
  SimulatedSlurm site{{3, 3}};
  site.run(10s);
  site.jobs[1].activity.has_immovable_actor = true;
  site.jobs[1].activity.idle = 1h;
  site.core.set_range({1, 1});
  site.run(1min);
  CHECK((site.count("RUNNING") == 1 && site.jobs[1].is_live()));
  CHECK((site.notes.empty() && site.core.status().surplus.empty()));
}

TEST_CASE("no timeout cancels a job with an immovable actor") {
  SimulatedSlurm site{{1, 1}};
  site.run(10s);
  SECTION("if the actor came just as the job was chosen") {
    site.actor_comes_before_retirement = true;
    site.core.set_range({0, 0});
  }
  SECTION("if its supervisor is not connected") {
    site.jobs[0].activity.has_immovable_actor = true;
    site.jobs[0].activity.workers = 0;
  }
  site.run(1h);
  CHECK((site.scancels == 0 && site.jobs[0].is_live()));
}
