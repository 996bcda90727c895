#include "launch/slurm/commands.hpp"

#include "common/base/text.hpp"
#include "launch/slurm/environment.hpp"
#include "launch/slurm/partition_check.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/launch/slurm/fake_cluster.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;
using Outcome = Submission::Outcome;

namespace {

/// Scripts that replace all of Slurm's commands, and can fail in ways that a real Slurm cannot be made to.
struct FakeSlurm : ScratchFolder {
  FakeSlurm() {
    for (const char* name : {"sbatch", "squeue", "scancel", "sinfo", "scontrol"}) fake(name, "");
  }

  /// Makes scontrol say that this job has the script "job", and every other job another script.
  void own_job_is(const std::string& id) const {
    fake("scontrol", "[ \"$3\" != " + id + " ] || echo '" + script_signature("job") + "'");
  }

  void fake(const std::string& name, const std::string& body) const {
    write_script(name, "echo \"$*\" >> \"$0.calls\"\n" + body);
  }
  [[nodiscard]] std::vector<std::string> calls(const std::string& name) const {
    return split(read(name + ".calls"), '\n');
  }
  [[nodiscard]] Environment environment() const { return {{"PATH", path().string() + ":/usr/bin:/bin"}}; }

  [[nodiscard]] Submission submit(const std::string& body, Duration timeout = 30s) const {
    fake("sbatch", body);
    return Commands{environment(), {.timeout = timeout, .min_interval = 0s}}.submit("job", {});
  }
};

}  // namespace

TEST_CASE("a job's id is found among other output of a site's wrapper") {
  const FakeSlurm slurm;
  slurm.own_job_is("42");
  for (const char* body :
       {"echo 'You have 100 hours left'; echo '42;cluster'; echo 12345", "echo 'Submitted batch job 42 on cluster x'",
        "printf 7; echo 'Submitted batch job 42'; printf 7",
        R"(printf 'Submitted batch job \033[1;32m42\033(B\033[m\r\n')", "echo 'Submitted batch job 42' >&2; echo 43",
        "echo 'Last time: Submitted batch job 99'; echo Submitted batch job 42",
        "echo 'Submitted batch job 42'; exit 1", "echo 'sbatch: error: please add a time limit' >&2; echo 42"}) {
    CAPTURE(body);
    CHECK(slurm.submit(body).job_id == "42");
  }
}

TEST_CASE("a number that Slurm does not confirm is not a job's id") {
  const FakeSlurm slurm;
  slurm.own_job_is("42");
  slurm.fake("squeue",
             "echo '<weft|742|PENDING|None||a|N/A|other|weft>'; echo '<weft|43|PENDING|None||a|N/A|job|weft>'");
  for (const char* body : {"printf 7; echo 42", "echo 12345", "printf 'Submitted batch job 42'; echo 7"}) {
    CAPTURE(body);
    const Submission submission = slurm.submit(body);
    CHECK(submission.outcome == Outcome::unknown);
    CHECK(submission.job_id.empty());
  }
  CHECK(slurm.submit("seq 1000").job_id == "43");

  slurm.fake("sbatch", "echo 42");
  Commands commands{slurm.environment(), {.min_interval = 0s}};
  CHECK(commands.submit("job", {}).job_id == "42");
  CHECK(commands.submit("job", {}).outcome == Outcome::unknown);
}

TEST_CASE("where Slurm shows no scripts, only a single announcement of an sbatch that succeeded is trusted") {
  const FakeSlurm slurm;
  slurm.fake("scontrol", "exit 1");
  CHECK(slurm.submit("echo 'Submitted batch job 42'").job_id == "42");
  for (const char* body : {"echo 42", "echo 'Submitted batch job 41'; echo 'Submitted batch job 42'",
                           "echo 'sbatch: error: mind your quota' >&2; echo 'Submitted batch job 42'"}) {
    CAPTURE(body);
    CHECK(slurm.submit(body).outcome == Outcome::unknown);
  }
}

TEST_CASE("a failed sbatch is classified as deferred, refused or unknown") {
  const FakeSlurm slurm;
  CHECK(slurm.submit("echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1").outcome == Outcome::deferred);
  CHECK(slurm.submit("echo 'sbatch: error: Invalid account' >&2; exit 1").outcome == Outcome::refused);
  CHECK(slurm.submit("sleep 600", 50ms).outcome == Outcome::unknown);
  CHECK(slurm.submit("true").outcome == Outcome::unknown);

  const Submission wrapped = slurm.submit(
      "yes 'Scratch is temporarily full' | head -n 100 >&2; echo 'sbatch: error: Invalid account'; echo Bye");
  CHECK(slurm.submit("echo 'Last time: Submitted batch job 1'; echo 'sbatch: error: Batch job submission failed: No'")
            .outcome == Outcome::refused);
  CHECK(wrapped.outcome == Outcome::refused);
  CHECK(wrapped.message == "sbatch failed: sbatch: error: Invalid account");
}

TEST_CASE("the autoscaler's excluded nodes are added to the user's") {
  const FakeSlurm slurm;
  slurm.fake("sbatch", "echo 1");
  slurm.own_job_is("1");
  const Directives directives = directives_for({.extra_directives = {"-x n[1-2]"}});
  CHECK(Commands{slurm.environment()}.submit("job", directives, {"n7"}).outcome == Outcome::accepted);
  CHECK(slurm.calls("sbatch").at(0) == "--exclude=n7,n[1-2] job");
}

TEST_CASE("an squeue that fails, hangs or prints nothing is not an empty queue") {
  const FakeSlurm slurm;
  Commands commands{slurm.environment(), {.min_interval = 0s}};
  CHECK_THROWS_WITH(commands.queue(), "squeue printed nothing");
  slurm.fake("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1");
  CHECK_THROWS_WITH(commands.queue(), ContainsSubstring("status 1: Unable to contact"));
  slurm.fake("squeue", "echo '<weft|JOBID|STATE|REASON|NODELIST|PARTITION|END_TIME|COMMAND|weft>'");
  CHECK(commands.queue().empty());
  slurm.fake("squeue", "sleep 600");
  CHECK_THROWS_WITH(Commands(slurm.environment(), {.timeout = 50ms}).queue(), "squeue gave no answer in 50 ms");
}

TEST_CASE("the time that a job has left ends with its grace time, whatever a wrapper prints") {
  const FakeSlurm slurm;
  slurm.fake("squeue", R"sh(printf '7JOBID|TIME_LEFT|END_TIME|\n\033[1m7\033[0m|30:00|%s|9' $(($(date +%s) + 120)))sh");
  const Duration left = Commands{slurm.environment()}.time_left("7");
  CHECK((left > 1min && left <= 2min));
}

TEST_CASE("commands start at least the minimum interval apart") {
  const FakeSlurm slurm;
  Commands commands{slurm.environment(), {.min_interval = 50ms}};
  const Time start = Clock::now();
  for (int i = 0; i < 3; ++i) commands.cancel({"1"});
  CHECK(Clock::now() - start >= 100ms);
}

TEST_CASE("a site's settings survive the cleaning of the environment") {
  const Environment kept{{"SLURM_CONF", "x"}, {"SBATCH_ACCOUNT", "x"}, {"OMPI_MCA_btl", "x"}, {"HOME", "x"}};
  Environment all{{"SLURM_JOB_END_TIME", "1"}, {"OMPI_COMM_WORLD_SIZE", "2"}, {"SBATCH_TIMELIMIT", "3"}};
  all.insert(kept.begin(), kept.end());
  CHECK(without_overrides(without_job_variables(all), directives_for({})) == kept);
}

TEST_CASE("the cluster that either variable names is used for every command, and several are refused") {
  const FakeSlurm slurm;
  for (const char* name : {"sbatch", "squeue", "scancel", "scontrol"})
    slurm.fake(name, R"(echo "[$SLURM_CLUSTERS]" > "$0.clusters"; echo '<weft|42|||||N/A|job|weft>'; echo '42|1:00|')");
  Environment environment = slurm.environment();
  environment[GENERATE("SLURM_CLUSTERS", "SBATCH_CLUSTERS")] = "other";
  Commands commands{environment, {.min_interval = 0s}};
  CHECK(check_request({.skip_check = true}, commands).passes());
  commands.cancel({commands.submit("job", {}).job_id});
  CHECK(commands.queue().size() == 1);
  for (const std::string name : {"sbatch", "squeue", "scancel", "scontrol"})
    CHECK(slurm.read(name + ".clusters") == "[other]\n");
  // A worker's own job is on the cluster where it runs.
  CHECK(commands.time_left("42") == 1min);
  CHECK(slurm.read("squeue.clusters") == "[]\n");

  for (const Environment& several : {Environment{{"SLURM_CLUSTERS", "a,b"}}, Environment{{"SBATCH_CLUSTERS", "all"}},
                                     Environment{{"SLURM_CLUSTERS", "a"}, {"SBATCH_CLUSTERS", "b"}}}) {
    Commands ambiguous{several};
    CHECK_THROWS_WITH(check_request({.skip_check = true}, ambiguous), ContainsSubstring("more than one cluster"));
  }
}

TEST_CASE("without a verdict from sbatch, only a request that nothing can exempt is refused") {
  const FakeSlurm slurm;
  slurm.fake("scontrol", "echo 'PartitionName=a Default=YES MaxTime=01:00:00 MaxMemPerCPU=1000'");
  slurm.fake("sbatch", GENERATE("echo 'unknown option --test-only' >&2; exit 2", "true",
                                "echo 'allocation failure: Unable to contact slurm controller' >&2; exit 1"));
  Commands commands{slurm.environment(), {.min_interval = 0s}};
  CHECK_THAT(check_request({.walltime = 2h}, commands).refusal,
             ContainsSubstring("MaxTime") && ContainsSubstring("no verdict") && ContainsSubstring("--no-check"));
  for (const JobRequest& request :
       {JobRequest{.walltime = 2h, .extra_directives = {"--qos=long"}}, JobRequest{.memory_bytes = 2000 << 20}}) {
    const RequestCheck checked = check_request(request, commands);
    CHECK(checked.passes());
    CHECK_THAT(joined(checked.warnings), ContainsSubstring("left to Slurm"));
  }
  slurm.fake("sbatch", "sleep 600");
  CHECK(Commands(slurm.environment(), {.timeout = 50ms}).test_submit("", {}).answer == TestVerdict::Answer::none);
}

TEST_CASE("an autoscaler whose squeue hangs ends promptly, and still cancels its jobs") {
  const FakeSlurm slurm;
  slurm.fake("sbatch", R"(cp "$1" "$0.script"; echo 42)");
  slurm.fake("scontrol", R"([ "$1" != write ] || cat "${0%/*}/sbatch.script")");
  slurm.fake("squeue", "sleep 600");
  FakeCluster cluster;
  SlurmAutoscaler::Options options = SlurmAutoscaler::fast_options();
  options.environment = slurm.environment();
  options.limits.timeout = 10min;
  {
    SlurmAutoscaler autoscaler{cluster.request(), cluster, options};
    CHECK_THROWS_WITH(autoscaler.adapt(2, 1), ContainsSubstring("MIN <= MAX"));
    autoscaler.adapt(1, 1);
    REQUIRE(eventually([&] { return !slurm.calls("squeue").empty(); }));
    CHECK(cluster.seen().status.any_pending);
  }
  CHECK(slurm.calls("sbatch").size() == 1);
  CHECK(slurm.calls("scancel") == std::vector<std::string>{"42"});
}

TEST_CASE("a log folder that cannot be made is an error before any job") {
  const FakeSlurm slurm;
  FakeCluster cluster;
  JobRequest request = cluster.request();
  request.log_directory = cluster.folder.write("file", "") + "/logs";
  CHECK_THROWS_WITH(Backend(request, Commands{slurm.environment()}), ContainsSubstring("--log-directory"));
}
