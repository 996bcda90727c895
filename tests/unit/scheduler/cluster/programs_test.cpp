// The components above Membership. First ProgramRegistry: runs on a standing cluster, and switching between programs.

#include "tests/unit/scheduler/cluster/cluster_fixture.hpp"

namespace weft::detail::scheduler {
namespace {

using namespace messages;

/// A run of build "a", with one client and one worker whose supervisor follows clients.
struct ActiveRun : ClusterFixture {
  MemberId supervisor = join(supervisor_hello({.follows_client = true}));
  MemberId client = join(client_hello("a"));
  MemberId worker = join(worker_hello({.run = run_id()}));
};

TEST_CASE_METHOD(ActiveRun, "the first client's program goes to present and later supervisors") {
  CHECK(transcript(client) == "welcome");
  CHECK(transcript(supervisor) == "welcome, program a");
  CHECK(transcript(worker) == "welcome, folder");
  CHECK(transcript(join(supervisor_hello({.key = 2, .workers = {"x"}, .follows_client = true}))) ==
        "welcome, program a");
  CHECK(transcript(join(supervisor_hello({.key = 3, .workers = {"y"}}))) == "welcome");
}

TEST_CASE_METHOD(ActiveRun, "each run gets new workers, even for the same build") {
  const std::string build = GENERATE("a", "b");
  const std::uint64_t first_run = run_id();
  disconnect(client);
  CHECK(is_member(worker));
  CHECK(transcript(join(client_hello(build))) == "welcome");
  CHECK(run_id() != first_run);
  CHECK(transcript(supervisor) == "welcome, program a, program " + build);
  CHECK(transcript(worker) == "welcome, folder, SHUTDOWN, close");
  CHECK(losses().empty());
  CHECK(transcript(join(worker_hello({.pid = 101, .run = first_run}))) == "SHUTDOWN, close");
}

TEST_CASE_METHOD(ActiveRun, "a new run removes a worker that was half dead") {
  GENERATE(true, false) ? disconnect(worker) : send(supervisor, exit_report());
  disconnect(client);
  join(client_hello("b"));
  CHECK_FALSE(is_member(worker));
  CHECK(losses().empty());
}

TEST_CASE_METHOD(ActiveRun, "a client of the same build shares the run") {
  wire::Envelope hello = client_hello("a");
  hello.mutable_hello()->mutable_client()->mutable_program()->set_folder("/elsewhere");
  const MemberId same = join(hello);
  CHECK(transcript(same) == "warning, welcome");
  CHECK_THAT(text_sent_to(same), ContainsSubstring("tasks run in /home"));
  CHECK(transcript(supervisor) == "welcome, program a");
}

TEST_CASE_METHOD(ActiveRun, "a client of another build gets its turn before later clients of the current one") {
  const MemberId other = join(client_hello("b"));
  const MemberId same = join(client_hello("a"));
  CHECK_THAT(text_sent_to(same), ContainsSubstring("was queued first"));
  SECTION("the run ends") {
    disconnect(client);
    CHECK(transcript(other) == "warning, welcome");
    CHECK(transcript(same) == "warning");
  }
  SECTION("the run goes on, perhaps for want of that client, and the next one yields for longer") {
    advance(std::chrono::seconds{11});
    CHECK(transcript(same) == "warning, welcome");
    const MemberId next = join(client_hello("a"));
    advance(std::chrono::seconds{11});
    CHECK(transcript(next) == "warning");
    CHECK(transcript(other) == "warning");
  }
}

TEST_CASE_METHOD(ActiveRun, "queued clients are admitted in order, together with those of the same build") {
  const MemberId first = join(client_hello("b"));
  const MemberId second = join(client_hello("c"));
  const MemberId third = join(client_hello("b"));
  CHECK_THAT(text_sent_to(first), ContainsSubstring("/bin/a") && ContainsSubstring("is queued"));
  CHECK(commands<HoldExecutable>().size() == 3);
  disconnect(client);
  CHECK(transcript(first) == "warning, welcome");
  CHECK(transcript(second) == "warning");
  CHECK(transcript(third) == "warning, welcome");
  disconnect(first);
  disconnect(third);
  CHECK(transcript(second) == "warning, welcome");
  CHECK(transcript(supervisor) == "welcome, program a, program b, program c");
}

TEST_CASE_METHOD(ActiveRun, "a queued client that disconnects starts no run, and its executable is released") {
  const MemberId queued = join(client_hello("b"));
  disconnect(queued);
  CHECK(commands<ReleaseExecutable>().back().client == queued);
  disconnect(client);
  CHECK(commands<BeginRun>().size() == 1);
}

TEST_CASE_METHOD(ActiveRun, "a detached task keeps its run alive") {
  const TaskId task = submit(client, true);
  disconnect(client);
  const MemberId same = join(client_hello("a"));
  CHECK_THAT(text_sent_to(same), ContainsSubstring("fire_and_forget tasks still run"));
  disconnect(same);

  const MemberId other = join(client_hello("b"));
  CHECK(transcript(other) == "warning");
  finish(worker, task);
  CHECK(transcript(other) == "warning, welcome");
}

TEST_CASE_METHOD(ActiveRun, "a worker of another build is refused, with the fix for its kind of supervisor") {
  const MemberId follower = join(worker_hello({.pid = 101, .build = "b", .run = run_id()}));
  CHECK(transcript(follower) == "REFUSED, close");
  CHECK_THAT(text_sent_to(follower), ContainsSubstring("Run the client again"));
  CHECK_THAT(text_sent_to(join(worker_hello({.name = "x", .supervisor = 2, .build = "b"}))),
             ContainsSubstring("without --program"));
  CHECK(is_member(worker));
}

TEST_CASE_METHOD(ActiveRun, "a worker of another build is also refused while only detached tasks are left") {
  submit(client, true);
  disconnect(client);
  CHECK(transcript(join(worker_hello({.name = "x", .supervisor = 2, .build = "b"}))) == "REFUSED, close");
}

TEST_CASE_METHOD(ClusterFixture, "a worker started with --program outlasts runs, and later clients are warned once") {
  join(supervisor_hello({.workers = {"w", "x"}}));
  const MemberId worker = join(worker_hello());
  join(worker_hello({.name = "x"}));
  const MemberId first = join(client_hello("a"));
  CHECK(transcript(first) == "welcome");
  disconnect(first);
  const MemberId second = join(client_hello("a"));
  CHECK(transcript(second) == "warning, welcome");
  CHECK_THAT(text_sent_to(second), ContainsSubstring("globals of an earlier run"));
  CHECK(transcript(worker) == "welcome, folder, folder");
}

TEST_CASE_METHOD(ClusterFixture, "a worker started with another program gives way only if others can replace it") {
  join(supervisor_hello());
  const MemberId worker = join(worker_hello());
  SECTION("no supervisor follows clients, so the client is refused") {
    CHECK(transcript(join(client_hello("b"))) == "REFUSED, close");
    CHECK(transcript(worker) == "welcome");
    CHECK_FALSE(cluster.programs().has_run());
  }
  SECTION("another supervisor follows clients, or another worker has the client's build") {
    join(GENERATE(supervisor_hello({.key = 2, .workers = {"x"}, .follows_client = true}),
                  worker_hello({.name = "x", .supervisor = 2, .build = "b"})));
    CHECK(transcript(join(client_hello("b"))) == "welcome");
    CHECK(transcript(worker) == "welcome, REFUSED, close");
  }
}

TEST_CASE_METHOD(ActiveRun, "a retiring supervisor is not sent the next program") {
  send(supervisor, retirement());
  disconnect(client);
  join(client_hello("b"));
  CHECK(transcript(supervisor) == "welcome, program a");
}

TEST_CASE("the executable is pinned at once for Slurm jobs, and not at all in a cluster of fixed size") {
  const auto pinning = [](std::size_t supervisors, bool has_autoscaler) {
    ClusterFixture fixture{{.supervisors = supervisors}};
    if (has_autoscaler) fixture.cluster.set_autoscaler_status({}, fixture.now);
    fixture.join(client_hello("a"));
    return fixture.commands<BeginRun>().at(0).pinning;
  };
  CHECK(pinning(0, false) == BeginRun::Pinning::on_first_use);
  CHECK(pinning(0, true) == BeginRun::Pinning::immediately);
  CHECK(pinning(2, false) == BeginRun::Pinning::none);
}

// PendingRequests.

template <class Fill>
wire::Envelope request(Fill fill) {
  wire::Envelope envelope;
  fill(*envelope.mutable_request());
  return envelope;
}

TEST_CASE_METHOD(ActiveRun, "a wait for workers ends when they have joined, or when the autoscaler gives up") {
  send(client, request([](wire::Request& r) { r.set_workers(2); }));
  CHECK(commands<SendReply>().empty());
  SECTION("a worker joins") {
    join(worker_hello({.name = "x", .supervisor = 2}));
    CHECK(commands<SendReply>().at(0).reply.workers_size() == 2);
  }
  SECTION("the autoscaler gives up") {
    cluster.set_autoscaler_status({.pool = {.failure = "sbatch failed"}, .jobs = {{"7", "PENDING", "Priority"}}}, now);
    settle();
    CHECK(commands<SendReply>().at(0).reply.text() ==
          "sbatch failed. This cluster has 1 Slurm job: 7 is PENDING (Priority).");
  }
  SECTION("the client leaves") {
    disconnect(client);
    join(worker_hello({.name = "x", .supervisor = 2}));
    CHECK(commands<SendReply>().empty());
  }
}

TEST_CASE("a cluster of fixed size is complete when each rank has connected and each worker has joined or failed") {
  ClusterFixture fixture{{.supervisors = 2}};
  const MemberId client = fixture.join(client_hello("a"));
  fixture.send(client, request([](wire::Request& r) { r.set_whole_cluster(true); }));
  fixture.join(supervisor_hello());
  fixture.join(worker_hello());
  CHECK(fixture.cluster.forecast().describe_missing_workers() == "1 of 2 ranks have not connected.");
  const MemberId second = fixture.join(supervisor_hello({.key = 2, .workers = {"x"}}));
  CHECK(fixture.transcript(client) == "welcome");
  fixture.send(second, exit_report({.name = "x", .no_restart = true}));
  CHECK(fixture.transcript(client) == "welcome, reply");
}

TEST_CASE_METHOD(ActiveRun, "a client waits for detached tasks only if the cluster may end with it") {
  const bool has_autoscaler = GENERATE(true, false);
  if (has_autoscaler) cluster.set_autoscaler_status({}, now);
  const TaskId task = submit(client, true);
  send(client, request([](wire::Request& r) { r.set_leave(true); }));
  CHECK(commands<SendReply>().empty() == has_autoscaler);
  finish(worker, task);
  CHECK(commands<SendReply>().size() == 1);
}

// DemandEstimator.

/// An autoscaled cluster with one job, "7", whose supervisor has one worker.
struct OneJob : ClusterFixture {
  OneJob() {
    cluster.set_autoscaler_status({.jobs = {{"7", "RUNNING", "None"}}}, now);
    supervisor = join(supervisor_hello({.job = "7"}));
    worker = join(worker_hello({.job = "7"}));
  }
  [[nodiscard]] WorkerDemand demand() { return cluster.demand().estimate(0, now); }

  MemberId client = join(client_hello("a"));
  MemberId supervisor = 0;
  MemberId worker = 0;
};

TEST_CASE_METHOD(OneJob, "demand is the running and ready tasks, less the slots of workers outside the jobs") {
  CHECK(demand().slots == 0);
  for (int i = 0; i < 5; ++i) submit(client);
  CHECK(demand().slots == 5);
  join(worker_hello({.name = "outside", .supervisor = 2}));
  CHECK(demand().slots == 4);
}

TEST_CASE_METHOD(OneJob, "a job is idle since its last task, and keeps the count of workers that have gone") {
  const TaskId task = submit(client);
  advance(std::chrono::seconds{2});
  CHECK(demand().jobs.at(0).idle == Duration{});
  finish(worker, task);
  CHECK(demand().jobs.at(0).tasks_finished == 1);
  disconnect(worker);
  advance(std::chrono::seconds{6});
  const WorkerDemand::Job job = demand().jobs.at(0);
  CHECK((job.idle == std::chrono::seconds{6} && job.tasks_finished == 1 && job.workers == 1));

  cluster.set_autoscaler_status({}, now);
  CHECK(demand().jobs.empty());
}

TEST_CASE_METHOD(OneJob, "memory pressure and repeated quarantines are passed on to the autoscaler") {
  wire::Heartbeat heartbeat;
  heartbeat.set_resident_bytes(800);
  CHECK_FALSE(demand().memory_pressure);
  (void)cluster.on_heartbeat(cluster.on_received(worker, {}, {}), heartbeat, now);
  CHECK(demand().memory_pressure);

  wire::Envelope quarantine;
  quarantine.mutable_quarantine()->mutable_gpu()->set_uuid("GPU-1");
  send(supervisor, quarantine);
  CHECK(demand().bad_hosts.empty());
  send(supervisor, quarantine);
  CHECK(demand().bad_hosts == std::vector<std::string>{"node"});
}

}  // namespace
}  // namespace weft::detail::scheduler
