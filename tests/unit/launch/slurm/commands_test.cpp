#include "launch/slurm/commands.hpp"

#include "common/base/text.hpp"
#include "launch/slurm/environment.hpp"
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

  void fake(const std::string& name, const std::string& body) const {
    write_script(name, "echo \"$*\" >> \"$0.calls\"\n" + body);
  }
  [[nodiscard]] std::vector<std::string> calls(const std::string& name) const {
    return split(read(name + ".calls"), '\n');
  }
  [[nodiscard]] Environment environment() const { return {{"PATH", path().string() + ":/usr/bin:/bin"}}; }

  [[nodiscard]] Submission submit(const std::string& body, Duration timeout = 30s) const {
    fake("sbatch", body);
    return Commands{environment(), {.timeout = timeout}}.submit("job", {});
  }
};

}  // namespace

TEST_CASE("a job's id is found among other output of a site's wrapper") {
  const FakeSlurm slurm;
  CHECK(slurm.submit("echo 'You have 100 hours left'; echo '42;cluster'").job_id == "42");
  CHECK(slurm.submit("echo 'Submitted batch job 43 on cluster x'; echo Bye").job_id == "43");
}

TEST_CASE("a failed sbatch is classified as deferred, refused or unknown") {
  const FakeSlurm slurm;
  CHECK(slurm.submit("echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1").outcome == Outcome::deferred);
  CHECK(slurm.submit("echo 'sbatch: error: Invalid account' >&2; exit 1").outcome == Outcome::refused);
  CHECK(slurm.submit("sleep 600", 50ms).outcome == Outcome::unknown);
  CHECK(slurm.submit("true").outcome == Outcome::unknown);
}

TEST_CASE("the autoscaler's excluded nodes are added to the user's") {
  const FakeSlurm slurm;
  slurm.fake("sbatch", "echo 1");
  const Directives directives = directives_for({.extra_directives = {"-x n[1-2]"}});
  CHECK(Commands{slurm.environment()}.submit("job", directives, {"n7"}).outcome == Outcome::accepted);
  CHECK(slurm.calls("sbatch").at(0) == "--parsable --exclude=n7,n[1-2] job");
}

TEST_CASE("an squeue that fails, hangs or prints nothing is not an empty queue") {
  const FakeSlurm slurm;
  Commands commands{slurm.environment(), {.min_interval = 0s}};
  CHECK_THROWS_WITH(commands.queue(), "squeue printed nothing");
  slurm.fake("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1");
  CHECK_THROWS_WITH(commands.queue(), ContainsSubstring("status 1: Unable to contact"));
  slurm.fake("squeue", "echo 'JOBID|STATE|REASON|NODELIST|PARTITION|END_TIME|COMMAND'");
  CHECK(commands.queue().empty());
  slurm.fake("squeue", "sleep 600");
  CHECK_THROWS_WITH(Commands(slurm.environment(), {.timeout = 50ms}).queue(), "squeue gave no answer in 50 ms");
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

TEST_CASE("an autoscaler whose squeue hangs ends promptly, and still cancels its jobs") {
  const FakeSlurm slurm;
  slurm.fake("sbatch", "echo 42");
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
