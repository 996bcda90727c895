// What the scheduler tells autoscalers, and what it does with their word on jobs.

#include "tests/unit/scheduler/cluster/cluster_fixture.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace messages;
using namespace std::chrono_literals;

/// Two pools of CPU jobs and one of GPU jobs, each with one slot in a job and at most two jobs.
struct ThreePools : ClusterFixture {
  enum PoolIndex : std::uint8_t { cpu, spare, gpu };

  ThreePools() {
    for (const char* name : {"cpu", "spare", "gpu"}) {
      const std::uint32_t gpus = statuses.size() == gpu ? 1 : 0;
      statuses.push_back({.index = statuses.size(), .pool = {name, {.gpus = gpus, .memory = 1000}, 1, forever, 2}});
    }
    publish();
  }

  void publish() {
    for (const AutoscalerStatus& status : statuses) cluster.set_autoscaler_status(status, now);
    settle();
  }

  /// Starts a job, whose id is the pool's name, and returns its worker.
  MemberId start_job(PoolIndex pool) {
    const std::string name = statuses[pool].pool.name;
    statuses[pool].jobs.push_back({name, "RUNNING", "None"});
    publish();
    supervisors[pool] = join(supervisor_hello({.key = pool + 1U, .workers = {name}, .job = name}));
    wire::Envelope hello = worker_hello({.name = name, .supervisor = pool + 1U, .job = name});
    encode_needs(statuses[pool].pool.worker,
                 *hello.mutable_hello()->mutable_worker()->mutable_spec()->mutable_capacity());
    return join(hello);
  }

  TaskId submit_needing(const ResourceSet& needs) {
    const TaskId id = make_task_id(peer_of(client), ++last_task);
    Report rows;
    rows.submits = {{.id = id, .function = FunctionId{1}}};
    rows.submits[0].policy = std::make_shared<TaskPolicy>(TaskPolicy{.needs = needs});
    report(client, std::move(rows));
    return id;
  }

  [[nodiscard]] WorkerDemand demand(PoolIndex pool) { return cluster.demand().estimate(pool, now); }
  [[nodiscard]] std::vector<std::uint64_t> slots() {
    return {demand(cpu).slots, demand(spare).slots, demand(gpu).slots};
  }

  std::vector<AutoscalerStatus> statuses;
  std::map<PoolIndex, MemberId> supervisors;
  MemberId client = join(client_hello("a"));
  std::uint64_t last_task = 0;
};

using Slots = std::vector<std::uint64_t>;

TEST_CASE_METHOD(ThreePools, "plain tasks fill one CPU pool after another, and never count toward the GPU pool") {
  submit_needing({});
  CHECK(slots() == Slots{1, 0, 0});
  for (int i = 0; i < 99; ++i) submit_needing({});
  CHECK(slots() == Slots{2, 98, 0});
  statuses[cpu].pool.failure = statuses[spare].pool.failure = "refused";
  publish();
  CHECK(slots() == Slots{2, 100, 0});
}

TEST_CASE_METHOD(ThreePools, "a GPU task counts only toward the GPU pool") {
  submit_needing({.gpus = 1});
  CHECK(slots() == Slots{0, 0, 1});
  CHECK((demand(gpu).lacks_resources && !demand(cpu).lacks_resources));
}

TEST_CASE_METHOD(ThreePools, "plain tasks keep a GPU job only until a CPU job can take them") {
  start_job(gpu);
  submit_needing({});
  advance(5s);
  CHECK(slots() == Slots{1, 0, 0});
  CHECK(demand(gpu).jobs.at(0).idle == 0s);
  start_job(cpu);
  advance(5s);
  CHECK(demand(gpu).jobs.at(0).idle == 5s);
  submit_needing({.gpus = 1});
  CHECK(demand(gpu).slots == 1);
}

TEST_CASE_METHOD(ThreePools, "a plain task that has run for long keeps its GPU job") {
  const MemberId worker = start_job(gpu);
  Report rows;
  rows.started = {submit_needing({})};
  report(worker, std::move(rows));
  advance(6min);
  start_job(cpu);
  CHECK((demand(gpu).jobs.at(0).idle == 0s && demand(gpu).slots == 1));
}

TEST_CASE_METHOD(ThreePools, "the common argument of GPU tasks asks for a GPU job") {
  Report rows;
  rows.submits = {{.id = make_task_id(peer_of(client), 1), .function = FunctionId::scatter}};
  rows.submits[0].policy = std::make_shared<TaskPolicy>(TaskPolicy{.needs = {.gpus = 1}, .is_shared_part = true});
  rows.submits[0].arguments = {Bytes{std::string(2 * small_value_limit, 'x')}};
  report(client, std::move(rows));
  CHECK(slots() == Slots{0, 0, 1});
}

TEST_CASE_METHOD(ThreePools, "a task that fits no pool does not fail the smaller tasks of its size class") {
  for (AutoscalerStatus& status : statuses) status.pool.worker.memory = 17'000;
  publish();
  for (std::uint64_t memory = 1; memory <= 100; ++memory) submit_needing({.memory = memory});
  Report rows;
  for (const std::uint64_t memory : {18'000, 16'500}) {
    rows.submits.push_back({.id = make_task_id(peer_of(client), ++last_task), .function = FunctionId{1}});
    rows.submits.back().policy = std::make_shared<TaskPolicy>(TaskPolicy{.needs = {.memory = memory}});
  }
  report(client, std::move(rows));
  const Orders orders = take_orders(client);
  REQUIRE(orders.results.size() == 1);
  CHECK(orders.results[0].id == make_task_id(peer_of(client), last_task - 1));
}

TEST_CASE_METHOD(ThreePools, "the results of an idle GPU job move to the CPU pool, if that can hold them") {
  const std::uint64_t bytes = GENERATE(2000, 900'000);
  statuses[cpu].pool.worker.memory = statuses[spare].pool.worker.memory = 100'000;
  statuses[gpu].pool.worker.memory = 10'000'000;
  statuses[gpu].idle_timeout = 30s;
  const MemberId worker = start_job(gpu);
  Report rows;
  rows.results = {{.id = submit_needing({.gpus = 1}), .kind = Result::Kind::stored, .size = bytes}};
  report(worker, std::move(rows));
  CHECK(slots() == Slots{0, 0, 1});
  advance(31s);
  const bool fits = bytes == 2000;
  CHECK(slots() == (fits ? Slots{1, 0, 0} : Slots{0, 0, 1}));
  CHECK(demand(gpu).jobs.at(0).holds_results);
  start_job(cpu);
  CHECK(demand(gpu).jobs.at(0).holds_results == !fits);
}

TEST_CASE_METHOD(ThreePools,
                 "a pool that asks for no memory has the partition's default, and then what its workers got") {
  statuses[cpu].pool.worker.memory = JobPool::unknown_memory;
  statuses[cpu].pool.default_memory = 900;
  publish();
  CHECK(cluster.jobs().pools()[cpu].worker.memory == 900);
  statuses[cpu].jobs.push_back({"7", "RUNNING", "None"});
  publish();
  join(worker_hello({.job = "7"}));
  (void)demand(cpu);
  CHECK(cluster.jobs().pools()[cpu].worker.memory == 1000);
}

TEST_CASE_METHOD(ThreePools, "a task that fits no pool fails at once, and the error lists the pools") {
  submit_needing({.cpus = 2});
  CHECK_THAT(take_orders(client).results.at(0).failure->text, ContainsSubstring("fits no pool") &&
                                                                  ContainsSubstring("of pool spare has 1 cpu") &&
                                                                  ContainsSubstring("of pool gpu has 1 cpu, 1 gpu"));
}

TEST_CASE_METHOD(ClusterFixture, "with one pool, a task that does not fit waits only if some worker may still do") {
  const bool others_may_join = GENERATE(false, true);
  const int min_jobs = GENERATE(0, 1);
  cluster.set_autoscaler_status({.pool = {.max_jobs = 1}, .others_may_join = others_may_join, .min_jobs = min_jobs},
                                now);
  const MemberId client = join(client_hello("a"));
  Report rows;
  rows.submits = {{.id = make_task_id(peer_of(client), 1), .function = FunctionId{1}}};
  rows.submits[0].policy = std::make_shared<TaskPolicy>(TaskPolicy{.needs = {.gpus = 1}});
  report(client, std::move(rows));
  CHECK(take_orders(client).results.empty() == (others_may_join || min_jobs > 0));
}

TEST_CASE_METHOD(ThreePools, "a supervisor is told each new end of its job, once") {
  const auto announced = [&] {
    std::vector<Duration> times;
    for (const SendMessage& sent : commands<SendMessage>()) {
      if (sent.envelope.control().has_job_time_left_ns())
        times.emplace_back(sent.envelope.control().job_time_left_ns());
    }
    return times;
  };
  start_job(cpu);
  for (const Time end : {never, now + 1h, now + 1h, now + 1min, never}) {
    statuses[cpu].jobs[0].end = end;
    publish();
  }
  CHECK(announced() == std::vector<Duration>{1h, 1min, forever});
}

TEST_CASE_METHOD(ThreePools, "the workers of a suspended job stay for four ttls, and for ever if there is no other") {
  const bool has_other = GENERATE(false, true);
  const MemberId worker = start_job(cpu);
  if (has_other) start_job(spare);
  silent = {worker, supervisors[cpu]};
  advance(10s);
  CHECK(demand(cpu).jobs.at(0).silent);
  statuses[cpu].jobs[0].suspended = true;
  publish();
  advance(100s);
  CHECK(is_member(worker));
  advance(10min);
  CHECK(is_member(worker) == !has_other);
  if (has_other) CHECK_THAT(losses(), ContainsSubstring("Slurm has suspended its job"));
}

}  // namespace
}  // namespace weft::detail::scheduler
