#include "launch/config/pool_plan.hpp"

#include <algorithm>

#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;
using namespace std::chrono_literals;

TEST_CASE("a later pool inherits what describes the site, and not the shape of the first pool's jobs") {
  PoolPlanner planner{"weft"};
  const PoolPlan first = planner.add(Settings{weft::Options{
      .interface = "ib0", .resources = {{"db", 1}}, .queue = "a", .account = "lab", .cores = 8, .walltime = "2h"}});
  const PoolPlan second = planner.add(Settings{weft::Options{.queue = "a", .gres = "gpu:2"}});
  CHECK((first.pool.name == "a" && second.pool.name == "a-2"));
  CHECK(second.jobs.scheduler_file == first.jobs.scheduler_file);
  CHECK(second.jobs.request.account == "lab");
  CHECK(std::ranges::count(second.jobs.request.worker_command, "ib0") == 1);
  CHECK((second.pool.workers_per_job == 2 && second.pool.worker.cpus == 1 && second.pool.worker.resources.empty()));
  CHECK((first.pool.work_time == 115min && second.pool.work_time == 25min));
  CHECK(planner.add(Settings{weft::Options{.account = "other"}}).jobs.request.account == "other");
}

TEST_CASE("a later pool cannot change a setting of the whole cluster") {
  PoolPlanner planner{"weft"};
  (void)planner.add(Settings{weft::Options{.port = 9000}});
  CHECK_NOTHROW(planner.add(Settings{weft::Options{.port = 9000}}));
  CHECK_THROWS_WITH(planner.add(Settings{weft::Options{.checkpoint = "run.db"}}),
                    ContainsSubstring("Options::checkpoint: it is a setting of the whole cluster"));
}

TEST_CASE("a whole node's default memory does not make a large-memory pool, and a grace time hastens listings") {
  PoolPlanner planner{"weft"};
  PoolPlan whole_nodes = planner.add(Settings{weft::Options{.queue = "compute"}});
  whole_nodes.apply({.memory_mib = 128'000, .mib_per_cpu = 1000, .grace_time = 60s});
  const PoolPlan large = planner.add(Settings{weft::Options{.queue = "bigmem", .cores = 32, .memory = "1TiB"}});
  const scheduler::JobPools pools{{whole_nodes.pool, large.pool}};
  CHECK(pools.candidates({}) == std::vector<std::size_t>{0});
  CHECK(pools.candidates({.memory = std::uint64_t{200} << 30}) == std::vector<std::size_t>{1});
  CHECK(whole_nodes.jobs.autoscaler.policy.max_listing_interval == 15s);
}
