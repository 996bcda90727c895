#include "launch/slurm/request.hpp"

#include "common/base/units.hpp"
#include "launch/slurm/job_log.hpp"
#include "launch/slurm/job_shape.hpp"
#include "launch/slurm/script.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

namespace {

std::string script_of(JobRequest request) {
  request.worker_command = {"weft", "worker"};
  return job_script(request);
}

}  // namespace

TEST_CASE("the script has the request's directives, and then the workers") {
  CHECK(script_of({.cores = 8,
                   .memory_bytes = parse_bytes("24GiB"),
                   .walltime = 26h,
                   .queue = "a, b",
                   .account = "my lab",
                   .gres = "gpu:a100:2",
                   .extra_directives = {"#SBATCH --qos=long"},
                   .log_directory = "/logs/100%"}) == R"(#!/usr/bin/env bash
#SBATCH --job-name=weft-worker
#SBATCH --partition=a,b
#SBATCH --account="my lab"
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=24G
#SBATCH --time=1-02:00:00
#SBATCH --gres=gpu:a100:2
#SBATCH --output=/logs/100%%/weft-%j.log
#SBATCH --open-mode=append
#SBATCH --no-requeue
#SBATCH --qos=long

echo "weft: job $SLURM_JOB_ID starts on $HOSTNAME" >&2

exec weft worker
)");
}

TEST_CASE("the arithmetic shows exact bytes, Slurm's units and each worker's share") {
  CHECK_THAT(describe_arithmetic({.cores = 64, .processes = 32, .memory_bytes = parse_bytes("460.8GB")}),
             ContainsSubstring("460800000000 bytes = 460.8 GB (10^9) = 429.15 GiB") &&
                 ContainsSubstring("--mem=439454M") && ContainsSubstring("6867 MiB for each CPU") &&
                 ContainsSubstring("64 cores / 32 workers = 2 threads each") &&
                 ContainsSubstring("13.41 GiB each (14400000000 bytes)") && ContainsSubstring("drain 5 min before"));
  CHECK_THAT(describe_arithmetic({.cores = 7, .processes = 2, .walltime = 20s}),
             ContainsSubstring("1 core left unused") && ContainsSubstring("partition's default") &&
                 ContainsSubstring("rounds up"));
}

TEST_CASE("the workers' limits sum to no more than the job's memory") {
  const std::uint64_t bytes = parse_bytes(GENERATE("24GB", "24GiB", "24G", "1.5 gib"));
  const int processes = GENERATE(1, 3, 7);
  const std::uint64_t sum =
      job_shape({.cores = 8, .processes = processes, .memory_bytes = bytes}).memory_per_worker * processes;
  CHECK(sum <= bytes);
  CHECK(sum + processes > bytes);
}

TEST_CASE("a job has one worker for each GPU unless told otherwise") {
  CHECK(job_shape({.cores = 12}).processes == 1);
  CHECK(job_shape({.cores = 12, .gres = "gpu:a100:4"}).threads_per_worker == 3);
  CHECK(job_shape({.cores = 12, .extra_directives = {"-G 2"}}).processes == 2);
}

TEST_CASE("a part of a GPU counts as one GPU") {
  for (const char* gres : {"shard:2", "shard:a100:8", "mps:50", "gres/shard", "scratch:1,mps:100"}) {
    CAPTURE(gres);
    CHECK(job_shape({.cores = 4, .gres = gres}).gpus == 1);
  }
  CHECK(job_shape({.extra_directives = {"--gres=shard:2"}}).gpus == 1);
  CHECK(job_shape({.gres = "shard:0"}).gpus == 0);
}

TEST_CASE("a job of several nodes has the request's shape on each, however the nodes are asked for") {
  JobRequest request{.cores = 8, .memory_bytes = parse_bytes("8G"), .gres = "gpu:2"};
  if (GENERATE(true, false)) {
    request.nodes = 3;
  } else {
    request.extra_directives = {GENERATE("--nodes=3", "-N 3", "--nodes=3-5")};
  }
  const JobShape shape = job_shape(request);
  CHECK(shape.processes == 2);
  CHECK(shape.memory_per_worker == parse_bytes("4G"));
  CHECK(shape.slots() == 24);
  CHECK_THAT(script_of(request), ContainsSubstring("#SBATCH --ntasks-per-node=1\n") &&
                                     !ContainsSubstring("#SBATCH --ntasks=") &&
                                     ContainsSubstring("#SBATCH --no-kill\n") && ContainsSubstring("\nsrun "));
  CHECK_THAT(describe_arithmetic(request), ContainsSubstring("3, with 6 workers and 24 threads in all"));
}

TEST_CASE("a log that is named for a node is that of the job's first node") {
  const Directives directives = directives_for({.extra_directives = {"-o /logs/%N"}});
  CHECK(log_path(directives, {.id = "1", .state = "FAILED", .nodes = "r[2-3]n[07,09],m1"}) == "/logs/r2n07");
  CHECK(log_path(directives, {.id = "1", .state = "FAILED", .nodes = "a,b[1-2]"}) == "/logs/a");
}

TEST_CASE("the memory line can be left out or replaced") {
  JobRequest request{.cores = 4, .memory_bytes = parse_bytes("24G"), .gres = "gpu:2"};
  SECTION("left out") {
    request.skipped_directives = {GENERATE("--mem", "mem", "--mem=", "--mem=24G")};
    CHECK_THAT(script_of(request), !ContainsSubstring("--mem"));
    CHECK(job_shape(request).memory_per_worker == parse_bytes("12G"));
  }
  SECTION("replaced, which also bounds the workers") {
    request.skipped_directives.assign(GENERATE(0, 1), "--mem");
    request.extra_directives = {"--mem-per-gpu=8G"};
    CHECK_THAT(script_of(request), ContainsSubstring("#SBATCH --mem-per-gpu=8G\n") && !ContainsSubstring("--mem="));
    CHECK(job_shape(request).memory_per_worker == parse_bytes("8G"));
  }
}

TEST_CASE("an extra directive replaces the generated one, in short form too") {
  const JobRequest request{.extra_directives = {"-t 10 -Jmine", "-o '/logs/%x %j.txt'"},
                           .skipped_directives = {"-n 1"}};
  CHECK_THAT(script_of(request), !ContainsSubstring("--time") && !ContainsSubstring("--job-name") &&
                                     !ContainsSubstring("--output") && !ContainsSubstring("--ntasks"));
  CHECK(job_shape(request).drain_margin == 2min);
  CHECK(log_path(directives_for(request), {"42", "FAILED"}) == "/logs/mine 42.txt");
}

TEST_CASE("a request that makes no sense is refused by the name of its flag") {
  const std::string two_lines = "a\necho b";
  const std::vector<std::pair<JobRequest, std::string>> cases{
      {{.cores = 0}, "--cores"},
      {{.processes = -1}, "--processes"},
      {{.cores = 2, .processes = 3}, "--processes"},
      {{.memory_bytes = 24}, "--memory"},
      {{.walltime = 0s}, "--walltime"},
      {{.walltime = 1min, .drain_margin = 5min}, "--drain-margin"},
      {{.queue = two_lines}, "--queue"},
      {{.account = two_lines}, "--account"},
      {{.gres = two_lines}, "--gres"},
      {{.log_directory = two_lines}, "--log-directory"},
      {{.log_directory = "a\\b"}, "backslash"},
      {{.extra_directives = {"--qos=" + two_lines}}, "line break"},
      {{.extra_directives = {"--comment=a b"}}, "quotes"},
      {{.extra_directives = {"--comment='a"}}, "quote is left open"},
      {{.extra_directives = {"exclusive"}}, "not an option"},
      {{.extra_directives = {"--array=1-4"}}, "--jobs"},
      {{.skipped_directives = {"--memory"}}, "--mem, --time"},
      {{.extra_directives = {"-M other"}}, "SLURM_CLUSTERS"},
      {{.nodes = 0}, "--nodes"},
      {{.extra_directives = {"-G 4"}, .nodes = 2}, "--gres gpu:4"},
      {{.cores = 60'000, .nodes = 60'000}, "--nodes"},
      {{.shebang = "/bin/bash -l"}, "start with #!"},
      {{.shebang = "#!bash"}, "full path"},
      {{.shebang = "#!"}, "full path"},
      {{.shebang = "#!/bin/bash\n#SBATCH --array=1-9"}, "line break"},
      {{.shebang = "#!/usr/bin/env bash -l"}, "several arguments"},
      {{.shebang = "#!/" + std::string(200, 'x') + "/bash"}, "longer than"},
      {{.shebang = "#!/bin/tcsh"}, "none of bash"}};
  for (const auto& one : cases) CHECK_THROWS_WITH(script_of(one.first), ContainsSubstring(one.second));
  CHECK_THROWS_WITH(job_script({}), ContainsSubstring("worker command"));
}
