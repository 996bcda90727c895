// What the scheduler tells autoscalers, and what it does with their word on jobs.

#include "common/protocol/primitive_request.hpp"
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

/// The same pools with four slots in a job, and actors.
struct ActorPools : ThreePools {
  ActorPools() {
    for (AutoscalerStatus& status : statuses) {
      status.pool.worker.cpus = 4;
      status.idle_timeout = 30s;
    }
    statuses[cpu].pool.max_jobs = 100;
    publish();
  }

  TaskId submit_actor(ActorRole role, ResourceSet needs = {}) {
    needs.is_actor = true;
    return submit_spec({.function = FunctionId{2},
                        .policy = std::make_shared<TaskPolicy>(TaskPolicy{.needs = needs, .actor_role = role})});
  }

  TaskId build(MemberId worker, ActorRole role, const ResourceSet& needs = {}) {
    Report rows;
    const TaskId actor = rows.built_actors.emplace_back(submit_actor(role, needs));
    report(worker, std::move(rows));
    return actor;
  }

  TaskId call(TaskId actor) {
    return submit_spec({.function = FunctionId{3}, .futures = {actor}, .policy = actor_call_policy()});
  }

  TaskId submit_spec(TaskSpec spec) {
    const TaskId id = spec.id = make_task_id(peer_of(client), ++last_task);
    Report rows;
    rows.submits.push_back(std::move(spec));
    report(client, std::move(rows));
    return id;
  }

  void set_running(MemberId worker, std::uint32_t running) {
    Report rows;
    rows.load = WorkerLoad{.idle_window_end = 100, .window_end = 100, .running = running};
    report(worker, std::move(rows));
  }

  void save(MemberId worker, TaskId actor) {
    Report rows;
    rows.saved_actors = {{.id = actor}};
    rows.returns = {actor};
    rows.load = WorkerLoad{};
    report(worker, std::move(rows));
  }

  void retire(PoolIndex pool) {
    cluster.retire_job(statuses[pool].pool.name, now);
    settle();
  }

  [[nodiscard]] WorkerDemand::Job job(PoolIndex pool) { return demand(pool).jobs.at(0); }
};

TEST_CASE_METHOD(ActorPools, "idle actors that reserve nothing leave their job idle, and their calls do not") {
  const PoolIndex pool = GENERATE(cpu, gpu);
  const ActorRole role = GENERATE(ActorRole::movable, ActorRole::fixed);
  const MemberId worker = start_job(pool);
  const TaskId actor = build(worker, role);
  CHECK(job(pool).has_immovable_actor == (role == ActorRole::fixed));
  advance(6min);
  CHECK((job(pool).idle == 6min && slots() == Slots{0, 0, 0}));

  finish(worker, call(actor));
  CHECK(job(pool).idle == 0s);
  call(actor);
  advance(5s);
  CHECK(job(pool).idle == 0s);
  CHECK(slots() == (pool == cpu ? Slots{1, 0, 0} : Slots{0, 0, 1}));
}

TEST_CASE_METHOD(ActorPools, "a long constructor keeps its job") {
  const MemberId worker = start_job(cpu);
  submit_actor(ActorRole::movable);
  set_running(worker, 1);
  advance(1min);
  CHECK((job(cpu).idle == 0s && demand(cpu).slots == 1));
}

TEST_CASE_METHOD(ActorPools, "a retired job's actor asks for no other job until its next call") {
  const MemberId worker = start_job(cpu);
  const TaskId actor = build(worker, ActorRole::movable);
  retire(cpu);
  CHECK(take_orders(worker).actors_to_save == TaskIds{actor});
  set_running(worker, 1);
  CHECK((is_member(worker) && slots() == Slots{0, 0, 0}));
  save(worker, actor);
  CHECK((!is_member(worker) && losses().empty()));
  CHECK(slots() == Slots{0, 0, 0});
  CHECK((core.counts().waiting == 0 && !core.has_pending_tasks()));

  call(actor);
  CHECK((slots() == Slots{1, 0, 0} && !demand(cpu).lacks_resources));
  CHECK(take_orders(start_job(spare)).assigns.at(0).id == actor);
}

TEST_CASE_METHOD(ActorPools, "a call that lacks an input asks for no job, which would only be retired again") {
  const MemberId worker = start_job(cpu);
  const TaskId actor = build(worker, ActorRole::movable);
  const TaskId input = submit_needing({.gpus = 1});
  submit_spec({.function = FunctionId{3}, .inputs = {input}, .futures = {actor}, .policy = actor_call_policy()});
  retire(cpu);
  save(worker, actor);
  CHECK(slots() == Slots{0, 0, 1});

  const MemberId next = start_job(gpu);
  set_running(next, 0);
  CHECK(take_orders(next).assigns.size() == 1);
  finish(next, input);
  CHECK(take_orders(next).assigns.at(0).id == actor);
}

TEST_CASE_METHOD(ActorPools, "an actor that reserves something is demand for its pool, and keeps its job") {
  const auto [pool, needs, wanted] =
      GENERATE(table<PoolIndex, ResourceSet, Slots>({{cpu, {.cpus = 2, .actor_cpus = 2}, {2, 0, 0}},
                                                     {cpu, {.cpus = 4, .actor_cpus = 4}, {4, 0, 0}},
                                                     {cpu, {.memory = 600}, {4, 0, 0}},
                                                     {gpu, {.gpus = 1}, {0, 0, 4}}}));
  const MemberId worker = start_job(pool);
  const TaskId actor = build(worker, ActorRole::movable, needs);
  advance(1min);
  CHECK((job(pool).idle == 0s && slots() == wanted));
  retire(pool);
  CHECK(slots() == wanted);
  save(worker, actor);
  CHECK(slots() == wanted);
}

TEST_CASE_METHOD(ActorPools, "waiting actors ask for the workers that they fill") {
  const auto [needs, count, wanted] =
      GENERATE(table<ResourceSet, int, Slots>({{{}, 1000, {1, 0, 0}},
                                               {{.actor_cpus = 1}, 10, {10, 0, 0}},
                                               {{.cpus = 3, .actor_cpus = 3}, 10, {40, 0, 0}},
                                               {{.memory = 100}, 30, {12, 0, 0}},
                                               {{.gpus = 1}, 2, {0, 0, 8}}}));
  for (int i = 0; i < count; ++i) submit_actor(ActorRole::movable, needs);
  CHECK(slots() == wanted);
}

TEST_CASE_METHOD(ActorPools, "the calls and the memory of actors ask for no job that could not take them over") {
  const MemberId worker = start_job(cpu);
  for (int i = 0; i < 10; ++i) call(build(worker, ActorRole::movable));
  set_running(worker, 10);
  wire::Heartbeat heartbeat;
  heartbeat.set_resident_bytes(900);
  (void)cluster.on_heartbeat(cluster.on_received(worker, {}, tick_interval), heartbeat, now);
  CHECK((slots() == Slots{4, 0, 0} && !demand(cpu).memory_pressure));
}

TEST_CASE_METHOD(ActorPools, "a job with an immovable actor is not retired, and keeps its results") {
  const bool names_worker = GENERATE(false, true);
  const MemberId worker = start_job(gpu);
  Report rows;
  rows.results = {{.id = submit_needing({}), .kind = Result::Kind::stored, .size = 100}};
  set_running(worker, 0);
  report(worker, std::move(rows));
  names_worker ? build(worker, ActorRole::movable, {.workers = {"gpu"}}) : build(worker, ActorRole::fixed);
  CHECK(job(gpu).has_immovable_actor);
  advance(1min);
  retire(gpu);
  CHECK((!job(gpu).draining && !take_orders(worker).drain));
  CHECK(slots() == Slots{0, 0, 1});
}

TEST_CASE_METHOD(ActorPools, "an actor counts as one finished task from when it is built, whatever becomes of it") {
  const MemberId worker = start_job(cpu);
  const TaskId actor = build(worker, ActorRole::movable);
  const FunctionRecord& record = core.functions().at(FunctionId{2});
  SECTION("it stays") {}
  SECTION("it ends") { finish(worker, actor); }
  SECTION("its client leaves") { disconnect(client); }
  SECTION("it is lost") {
    disconnect(supervisors[cpu]);
    disconnect(worker);
    CHECK(core.failures().entries().size() == 1);
  }
  SECTION("it moves") {
    retire(cpu);
    save(worker, actor);
    const TaskId next_call = call(actor);
    const MemberId next = start_job(spare);
    Report rows;
    rows.built_actors = {actor};
    report(next, std::move(rows));
    finish(next, next_call);
    CHECK(core.failures().entries().empty());
  }
  CHECK((record.finished == 1 && record.pending + record.failed + record.cancelled == 0));
  CHECK((record.roots_ended == 1 && record.roots_pending + record.roots_reused + record.roots_cancelled == 0));
  CHECK((core.counts().waiting == 0 && !core.has_pending_tasks()));
}

TEST_CASE_METHOD(ActorPools, "a client's requests to primitives ask for no job, and are no tasks or failures") {
  for (const char* type : {"int", "double"}) {
    submit_spec({.function = FunctionId::primitive,
                 .arguments = encode_request({.kind = PrimitiveKind::queue,
                                              .operation = PrimitiveOperation::get,
                                              .may_wait = true,
                                              .name = "q",
                                              .type = type})});
  }
  CHECK(take_orders(client).results.at(0).kind == Result::Kind::failed);
  CHECK(core.explain().size() == 1);
  CHECK(slots() == Slots{0, 0, 0});
  CHECK((core.counts().waiting + core.counts().failed == 0 && core.failures().entries().empty()));
}

TEST_CASE_METHOD(ActorPools, "a call that has returned a future is not said to wait for its turn") {
  const MemberId worker = start_job(cpu);
  const TaskId actor = build(worker, ActorRole::fixed);
  Report rows;
  rows.forwarding = {call(actor), call(actor)};
  for (int i = 0; i < 4; ++i) call(actor);
  rows.load = WorkerLoad{.running = 1, .seceded = 2, .unstarted = 3};
  report(worker, std::move(rows));
  const std::vector<WaitGroup> groups = core.explain();
  REQUIRE(groups.size() == 2);
  CHECK((groups[0].count == 3 && groups[1].count == 2));
}

}  // namespace
}  // namespace weft::detail::scheduler
