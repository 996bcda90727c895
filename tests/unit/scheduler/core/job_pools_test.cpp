#include "scheduler/core/peers/job_pools.hpp"

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace weft::detail;
using namespace weft::detail::scheduler;
using namespace std::chrono_literals;

namespace {

using Indexes = std::vector<std::size_t>;
constexpr std::uint64_t gib = std::uint64_t{1} << 30;

JobPool pool(const char* name, ResourceSet worker, Duration work_time = 1h) {
  return {.name = name, .worker = std::move(worker), .work_time = work_time, .max_jobs = 1};
}

}  // namespace

TEST_CASE("JobPools: a task may grow the pools of the cheapest kind that fits it, smallest job first") {
  const JobPools pools{{pool("gpu", {.cpus = 1, .gpus = 1, .memory = gib}),
                        pool("huge", {.cpus = 8, .memory = 1000 * gib}),
                        pool("wide", {.cpus = 64, .memory = 128 * gib}),
                        pool("narrow", {.cpus = 4, .memory = 10 * gib}), pool("big", {.cpus = 8, .memory = 200 * gib}),
                        pool("licensed", {.cpus = 4, .memory = 2 * gib, .resources = {{"licence", 1}}})}};
  CHECK(pools.candidates({}) == Indexes{3, 2});
  CHECK(pools.candidates({.cpus = 5}) == Indexes{2});
  CHECK(pools.candidates({.memory = 100 * gib}) == Indexes{2});
  CHECK(pools.candidates({.memory = 150 * gib}) == Indexes{4, 1});
  CHECK(pools.candidates({.gpus = 1}) == Indexes{0});
  CHECK(pools.candidates({.resources = {{"licence", 1}}}) == Indexes{5});
  CHECK(pools.candidates({.cpus = 2, .gpus = 1}).empty());
  CHECK(JobPools{{pool("gpu", {.gpus = 1})}}.candidates({}) == Indexes{0});
}

TEST_CASE("JobPools: a small lean pool does not make the main pool a large one") {
  const JobPools pools{{pool("main", {.cpus = 64, .memory = 200 * gib}), pool("debug", {.memory = gib}),
                        pool("big", {.cpus = 64, .memory = 1000 * gib})}};
  CHECK(pools.candidates({}) == Indexes{1, 0});
}

TEST_CASE("JobPools: a later pool of unknown memory is grown only for what the others cannot take") {
  const JobPool unknown{.name = "unknown", .memory_per_core = JobPool::typical_memory_per_core};
  const JobPools pools{{pool("known", {.cpus = 4, .memory = 8 * gib}), unknown}};
  CHECK(pools.candidates({}) == Indexes{0});
  CHECK(pools.candidates({.memory = 9 * gib}) == Indexes{1});
}

TEST_CASE("JobPools: a duration chooses among pools of one kind, and never a dearer kind") {
  const JobPools pools{{pool("short", {}), pool("long", {}, 10h), pool("gpu", {.gpus = 1}, 100h)}};
  CHECK(pools.candidates({.duration = 30min}) == Indexes{0, 1});
  CHECK(pools.candidates({.duration = 2h}) == Indexes{1});
  CHECK(pools.candidates({.duration = 50h}) == Indexes{0, 1});
}

TEST_CASE_METHOD(CoreFixture, "a long task waits for the pool with long jobs, unless that cannot grow") {
  const bool can_grow = GENERATE(true, false);
  JobPool lasting = pool("long", {}, 10h);
  lasting.failure = can_grow ? "" : "refused";
  core.set_expected_capacity({.job_pools = JobPools{{pool("short", {}), lasting}}});
  const PeerId worker = add_worker("w");
  core.set_deadline(worker, now + 1h);
  submit({}, needing({.duration = 2h}));
  run_passes();
  CHECK(assigned_to(worker).size() == (can_grow ? 0 : 1));
}

TEST_CASE_METHOD(CoreFixture, "a job that is queued in one pool does not keep the tasks of a failed pool waiting") {
  JobPool cpu = pool("cpu", {});
  JobPool gpu = pool("gpu", {.gpus = 1});
  cpu.any_pending = true;
  gpu.failure = "Slurm said no";
  core.set_expected_capacity({.job_pools = JobPools{{cpu, gpu}}, .others_may_join = false});
  submit();
  const TaskId task = submit({}, needing({.gpus = 1}));
  advance(1h);
  const Orders orders = orders_for(client);
  REQUIRE(orders.results.size() == 1);
  CHECK(orders.results[0].id == task);
  CHECK_THAT(orders.results[0].failure->text, ContainsSubstring("Slurm said no"));
}
