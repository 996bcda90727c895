#include "launch/slurm/keeper.hpp"

#include "common/base/text.hpp"
#include "tests/e2e/slurm_jobs/private_slurm.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/launch/slurm/scripted_runtime.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;

namespace {

std::string states() { return joined(split(shell("squeue -h -t all -S i -o %T"), '\n'), " "); }

std::string await_failure(ScriptedRuntime& runtime) {
  REQUIRE(eventually([&] { return !runtime.seen().failures.empty(); }));
  return runtime.seen().failures;
}

}  // namespace

TEST_CASE("jobs come with demand, keep off excluded nodes, and end by themselves when idle") {
  if (rerun_in_private_slurm()) return;
  ScriptedRuntime runtime;
  JobKeeper keeper{runtime.request(), runtime, ScriptedRuntime::hasty_options()};
  runtime.set_demand({.slots = 10, .excluded_nodes = {"sn1", "not-a-node"}});
  keeper.adapt(0, 2);
  REQUIRE(eventually([&] { return runtime.joined_jobs().size() == 2; }));
  for (const std::string& id : runtime.joined_jobs()) CHECK(runtime.folder.read("joined/" + id) == "sn2\n");

  runtime.set_demand({});
  REQUIRE(eventually([&] { return runtime.seen().overview == Overview{}; }));
  CHECK(eventually([] { return states() == "COMPLETED COMPLETED"; }));
  CHECK(runtime.seen().warnings.empty());
  CHECK(runtime.seen().failures.empty());
}

TEST_CASE("a job that someone cancels is replaced, and at the end only our jobs are cancelled") {
  if (rerun_in_private_slurm()) return;
  ScriptedRuntime runtime;
  shell("sbatch -p shared -J weft-worker --hold -o /dev/null --wrap true");
  {
    JobKeeper keeper{runtime.request(), runtime, ScriptedRuntime::hasty_options()};
    keeper.adapt(1, 1);
    REQUIRE(eventually([&] { return runtime.joined_jobs().size() == 1; }));
    shell("scancel " + runtime.joined_jobs()[0]);
    REQUIRE(eventually([&] { return runtime.joined_jobs().size() == 2; }));
  }
  CHECK(eventually([] { return states() == "PENDING CANCELLED CANCELLED"; }));
}

TEST_CASE("jobs that die before a worker joins are reported with Slurm's reason and the end of the log") {
  if (rerun_in_private_slurm()) return;
  ScriptedRuntime runtime;
  JobRequest request = runtime.request();
  request.prologue = {"seq 1000", "echo 'module gcc/99 not found' >&2", "exit 3"};
  JobKeeper keeper{request, runtime, ScriptedRuntime::hasty_options()};
  keeper.adapt(3, 3);
  CHECK_THAT(await_failure(runtime),
             ContainsSubstring("FAILED (NonZeroExitCode)") && ContainsSubstring("ExitCode=3:0") &&
                 ContainsSubstring("1000\n  module gcc/99 not found") && !ContainsSubstring("\n  900\n"));
}

TEST_CASE("a job that Slurm refuses, or that would pend for ever, is reported") {
  if (rerun_in_private_slurm()) return;
  ScriptedRuntime refused;
  JobRequest request = refused.request();
  request.gres = "fpga:1";
  JobKeeper first{request, refused, ScriptedRuntime::hasty_options()};
  first.adapt(1, 1);
  CHECK_THAT(await_failure(refused), ContainsSubstring("Invalid generic resource (gres) specification"));

  ScriptedRuntime pending;
  JobKeeper second{pending.request(), pending, ScriptedRuntime::hasty_options()};
  shell("scontrol update PartitionName=shared MaxTime=10");
  second.adapt(1, 1);
  CHECK_THAT(await_failure(pending), ContainsSubstring("PartitionTimeLimit"));
  CHECK(eventually([] { return states() == "CANCELLED"; }));
}

TEST_CASE("a job whose sbatch never answered is found, and not submitted twice") {
  if (rerun_in_private_slurm()) return;
  ScriptedRuntime runtime;
  KeeperOptions options = ScriptedRuntime::hasty_options();
  const std::string real{trimmed(shell("command -v sbatch"))};
  runtime.folder.write_script("bin/sbatch", real + " \"$@\" >/dev/null; echo 'Socket timed out' >&2; exit 1");
  options.environment["PATH"] = (runtime.folder.path() / "bin:").string() + options.environment["PATH"];
  {
    JobKeeper keeper{runtime.request(), runtime, options};
    keeper.adapt(1, 1);
    REQUIRE(eventually([&] { return runtime.seen().overview.jobs.size() == 1 && !runtime.joined_jobs().empty(); }));
  }
  CHECK(eventually([] { return states() == "CANCELLED"; }));
}
