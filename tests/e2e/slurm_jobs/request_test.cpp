#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "launch/slurm/job_log.hpp"
#include "launch/slurm/partition_check.hpp"
#include "launch/slurm/script.hpp"
#include "tests/e2e/slurm_jobs/private_slurm.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/launch/slurm/fake_cluster.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

namespace {

Submission submit(JobRequest request, const ScratchFolder& folder, Commands& slurm) {
  if (request.worker_command.empty()) request.worker_command = {"true"};
  if (request.log_directory == JobRequest{}.log_directory) request.log_directory = folder.path();
  make_log_folders(directives_for(request));
  return slurm.submit(folder.write("job.sbatch", job_script(request)), directives_for(request));
}

bool runs(const JobRequest& request, const ScratchFolder& folder, Commands& slurm) {
  const std::string id = submit(request, folder, slurm).job_id;
  return !id.empty() && eventually([&] { return shell("squeue -h -t all -o %T -j " + id) == "COMPLETED\n"; });
}

}  // namespace

TEST_CASE("the check agrees with Slurm, and Slurm takes the request that it suggests") {
  if (rerun_in_private_slurm("EnforcePartLimits=ANY")) return;
  const ScratchFolder folder;
  Commands slurm{current_environment(), {.min_interval = 0s}};
  const auto check_and_submit = [&](const JobRequest& request) {
    RequestCheck checked = check_request(request, slurm);
    const Submission submission = submit(request, folder, slurm);
    CAPTURE(checked.refusal, submission.message);
    CHECK(checked.passes() == (submission.outcome == Submission::Outcome::accepted));
    return checked;
  };

  CHECK_THAT(
      check_and_submit({.cores = 64, .processes = 32, .memory_bytes = parse_bytes("460.8GB"), .walltime = 9h}).refusal,
      ContainsSubstring("MaxMemPerCPU=3840") && ContainsSubstring("RealMemory=250000") &&
          ContainsSubstring("MaxTime=08:00:00") &&
          ContainsSubstring("--queue compute --cores 64 --memory 240G --walltime 08:00:00"));
  CHECK(check_and_submit({.cores = 64, .memory_bytes = parse_bytes("240G"), .walltime = 8h}).passes());
  CHECK_THAT(check_and_submit({.cores = 129}).refusal, ContainsSubstring("CPUs=128"));
  CHECK_THAT(check_and_submit({.queue = "gpu", .gres = "gpu:v100:1"}).refusal, ContainsSubstring("--gres gpu:a100:1"));
  CHECK(check_and_submit({.queue = "gpu", .gres = "gpu:a100:1"}).passes());
  CHECK_THAT(check_and_submit({.queue = "gpu", .gres = "gpu:5"}).refusal, ContainsSubstring("gpu:a100:4"));
  CHECK_THAT(check_and_submit({.gres = "gpu:1"}).refusal, ContainsSubstring("fits --queue gpu"));
  CHECK(check_and_submit({.cores = 16, .queue = "shared,gpu"}).passes());
  CHECK_THAT(check_and_submit({.queue = "shared,nope"}).refusal,
             ContainsSubstring("invalid partition specified: nope"));
  CHECK_THAT(joined(check_and_submit({.cores = 4}).warnings), ContainsSubstring("whole node of 128 CPUs"));

  FakeCluster cluster;
  JobRequest request = cluster.request();
  request.cores = 9;
  CHECK_THROWS_WITH(Backend{request}, ContainsSubstring("CPUs=8"));
}

TEST_CASE("memory over the limit for each CPU is refused only if Slurm cannot add CPUs") {
  if (rerun_in_private_slurm("MaxMemPerCPU=2000")) return;
  const ScratchFolder folder;
  Commands slurm{current_environment(), {.min_interval = 0s}};
  const JobRequest request{.memory_bytes = parse_bytes("8G"), .queue = "shared"};
  const RequestCheck checked = check_request(request, slurm);
  CHECK(checked.passes());
  CHECK_THAT(joined(checked.warnings), ContainsSubstring("MaxMemPerCPU=2000; that takes 5 CPUs"));
  CHECK(runs(request, folder, slurm));
  CHECK_THAT(check_request({.memory_bytes = parse_bytes("20G"), .queue = "shared"}, slurm).refusal,
             ContainsSubstring("that takes 11 CPUs") && ContainsSubstring("never start"));
}

TEST_CASE("a request passes in the partition that a site's plugin chooses for it") {
  if (rerun_in_private_slurm("JobSubmitPlugins=all_partitions")) return;
  const ScratchFolder folder;
  Commands slurm{current_environment(), {.min_interval = 0s}};
  const RequestCheck checked = check_request({.gres = "gpu:1"}, slurm);
  CHECK(checked.passes());
  CHECK(checked.warnings.empty());
  CHECK(runs({.gres = "gpu:1"}, folder, slurm));
  CHECK_FALSE(check_request({.gres = "gpu:5"}, slurm).passes());
}

TEST_CASE("a job that sbatch would accept and never start is refused, unless a QOS may exempt it") {
  if (rerun_in_private_slurm()) return;
  Commands slurm{current_environment(), {.min_interval = 0s}};
  CHECK_THAT(check_request({.walltime = 9h}, slurm).refusal,
             ContainsSubstring("MaxTime=08:00:00") && ContainsSubstring("never start"));
  const RequestCheck checked = check_request({.walltime = 9h, .extra_directives = {"--qos=long"}}, slurm);
  CHECK(checked.passes());
  CHECK_THAT(joined(checked.warnings), ContainsSubstring("MaxTime=08:00:00") && ContainsSubstring("QOS"));
  CHECK(check_request({.walltime = 9h, .skip_check = true}, slurm).passes());
  CHECK(slurm.queue().empty());
}

TEST_CASE("a wrapper that drops the option to test a job leaves no job behind") {
  if (rerun_in_private_slurm()) return;
  const ScratchFolder folder;
  folder.write_script("sbatch", "exec " + shell("command -v sbatch"));
  Environment environment = current_environment();
  environment["PATH"] = folder.path().string() + ":" + environment["PATH"];
  Commands slurm{environment, {.min_interval = 0s}};
  CHECK_FALSE(check_request({.walltime = 9h}, slurm).passes());
  CHECK(slurm.queue().at(0).state == "CANCELLED");
}

TEST_CASE("text with special characters reaches the job as it is, and an outer job's variables do not") {
  if (rerun_in_private_slurm()) return;
  const ScratchFolder folder;
  Environment outer = current_environment();
  outer.insert({{"SLURM_MEM_PER_CPU", "960"},
                {"SLURM_GPUS_PER_TASK", "1"},
                {"CUDA_VISIBLE_DEVICES", "3"},
                {"SBATCH_PARTITION", "gpu"},
                {"SQUEUE_PARTITION", "gpu"}});
  Commands slurm{outer, {.min_interval = 0s}};
  const std::string odd = "a b#c\"d'$(echo e)%j;*";
  const JobRequest request{.memory_bytes = parse_bytes("1.5GB"),
                           .queue = "shared",
                           .extra_directives = {"--comment=\"two words\""},
                           .prologue = {"#SBATCH --hold", "srun printenv SLURM_MEM_PER_NODE SLURM_JOB_PARTITION",
                                        "echo \"[$CUDA_VISIBLE_DEVICES]\""},
                           .log_directory = folder.path() / odd,
                           .worker_command = {"printf", "<%s>", odd, "", "x\n#SBATCH y"}};
  const Submission submission = submit(request, folder, slurm);
  REQUIRE(submission.outcome == Submission::Outcome::accepted);
  REQUIRE(eventually([&] { return job_status(slurm.queue().at(0), "").state > JobState::completing; }));
  CHECK_THAT(folder.read(log_path(directives_for(request), slurm.queue().at(0))),
             ContainsSubstring("\n1431\nshared\n[]\n") && ContainsSubstring("\n<" + odd + "><><x\n#SBATCH y>"));
  CHECK(shell("squeue -h -t all -o %k") == "two words\n");
}
