#include "launch/autoscaler/autoscaler.hpp"

#include "common/base/text.hpp"
#include "tests/e2e/slurm_jobs/private_slurm.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/launch/slurm/fake_cluster.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;
using namespace weft::detail::slurm;

namespace {

std::string states() { return joined(split(shell("squeue -h -t all -S i -o %T"), '\n'), " "); }

std::string await_failure(FakeCluster& cluster) {
  REQUIRE(eventually([&] { return !cluster.seen().failures.empty(); }));
  return cluster.seen().failures;
}

}  // namespace

TEST_CASE("jobs come with demand, avoid excluded nodes, and end by themselves when idle") {
  if (rerun_in_private_slurm()) return;
  FakeCluster cluster;
  SlurmAutoscaler autoscaler{cluster.request(), cluster, SlurmAutoscaler::fast_options()};
  cluster.set_demand({.slots = 10, .excluded_hosts = {"sn1", "not-a-node"}});
  autoscaler.adapt(0, 2);
  REQUIRE(eventually([&] { return cluster.joined_jobs().size() == 2; }));
  for (const std::string& id : cluster.joined_jobs()) CHECK(cluster.folder.read("joined/" + id) == "sn2\n");

  cluster.set_demand({});
  REQUIRE(eventually([&] { return cluster.seen().status == ScalingStatus{.range = {0, 2}, .has_room = true}; }));
  CHECK(eventually([] { return states() == "COMPLETED COMPLETED"; }));
  CHECK(cluster.seen().warnings.empty());
  CHECK(cluster.seen().failures.empty());
}

TEST_CASE("a job that someone cancels is replaced, and at the end only the autoscaler's jobs are cancelled") {
  if (rerun_in_private_slurm()) return;
  FakeCluster cluster;
  shell("sbatch -p shared -J weft-worker --hold -o /dev/null --wrap true");
  {
    SlurmAutoscaler autoscaler{cluster.request(), cluster, SlurmAutoscaler::fast_options()};
    autoscaler.adapt(1, 1);
    REQUIRE(eventually([&] { return cluster.joined_jobs().size() == 1; }));
    shell("scancel " + cluster.joined_jobs()[0]);
    REQUIRE(eventually([&] { return cluster.joined_jobs().size() == 2; }));
  }
  CHECK(eventually([] { return states() == "PENDING CANCELLED CANCELLED"; }));
}

TEST_CASE("jobs that die before a worker joins are reported with Slurm's reason and the end of the log") {
  if (rerun_in_private_slurm()) return;
  FakeCluster cluster;
  JobRequest request = cluster.request();
  request.prologue = {"seq 1000", "echo 'module gcc/99 not found' >&2", "exit 3"};
  SlurmAutoscaler autoscaler{request, cluster, SlurmAutoscaler::fast_options()};
  autoscaler.adapt(3, 3);
  CHECK_THAT(await_failure(cluster),
             ContainsSubstring("FAILED (NonZeroExitCode)") && ContainsSubstring("ExitCode=3:0") &&
                 ContainsSubstring("1000\n  module gcc/99 not found") && !ContainsSubstring("\n  900\n"));
}

TEST_CASE("a job that Slurm refuses, or that would never start, is reported") {
  if (rerun_in_private_slurm()) return;
  FakeCluster refused;
  JobRequest request = refused.request();
  request.gres = "fpga:1";
  SlurmAutoscaler first{request, refused, SlurmAutoscaler::fast_options()};
  first.adapt(1, 1);
  CHECK_THAT(await_failure(refused), ContainsSubstring("Invalid generic resource (gres) specification"));

  FakeCluster pending;
  SlurmAutoscaler second{pending.request(), pending, SlurmAutoscaler::fast_options()};
  shell("scontrol update PartitionName=shared MaxTime=10");
  second.adapt(1, 1);
  CHECK_THAT(await_failure(pending), ContainsSubstring("PartitionTimeLimit"));
  CHECK(eventually([] { return states() == "CANCELLED"; }));
}

TEST_CASE("a job whose sbatch never answered is found, and not submitted twice") {
  if (rerun_in_private_slurm()) return;
  FakeCluster cluster;
  SlurmAutoscaler::Options options = SlurmAutoscaler::fast_options();
  const std::string real{trimmed(shell("command -v sbatch"))};
  cluster.folder.write_script("bin/sbatch", real + " \"$@\" >/dev/null; echo 'Socket timed out' >&2; exit 1");
  options.environment["PATH"] = (cluster.folder.path() / "bin:").string() + options.environment["PATH"];
  {
    SlurmAutoscaler autoscaler{cluster.request(), cluster, options};
    autoscaler.adapt(1, 1);
    REQUIRE(eventually([&] { return cluster.seen().status.jobs.size() == 1 && !cluster.joined_jobs().empty(); }));
  }
  CHECK(eventually([] { return states() == "CANCELLED"; }));
}
