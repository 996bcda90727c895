#include "launch/slurm/partition_check.hpp"

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;
using namespace std::chrono_literals;

namespace {

/// Checks against partitions that have what those of tests/with-slurm lack: mixed nodes, closed states and rarer
/// limits.
RequestCheck check(const JobRequest& request, const std::string& default_queue = {}) {
  return check_request(request,
                       parse_partitions({.partitions = R"(
PartitionName=whole Default=YES MaxTime=2-00:00:00 OverSubscribe=EXCLUSIVE State=UP MaxMemPerCPU=2000
PartitionName=mixed Default=NO MaxTime=UNLIMITED OverSubscribe=NO State=UP MaxMemPerNode=UNLIMITED
PartitionName=capped MaxTime=01:00:00 MaxCPUsPerNode=4 MaxNodes=1 State=UP MaxMemPerNode=8000
PartitionName=wide MinNodes=4 State=UP
PartitionName=closed State=DRAIN
PartitionName=resting State=DOWN)",
                                         .nodes = R"(
whole|128|2:32:2|250000|(null)
mixed|96|2:48:1|100000|(null)
mixed|16|2:8:1|900000|(null)
mixed|32|2:16:1|200000|gpu:quadro_rtx_6000:10(S:0),mps:100
mixed|32|2:16:1|200000|gpu:v100:1(S:0,1),gpu:v100:no_consume:1(S:1),gpu:2080ti:1
capped|64|2:32:1|250000|(null)
wide|8|1:8:1|1000|(null))"}),
                       default_queue);
}

}  // namespace

TEST_CASE("every exceeded limit is named as Slurm prints it, with a request that fits") {
  const RequestCheck checked =
      check({.cores = 100, .processes = 10, .memory_bytes = parse_bytes("300G"), .walltime = 2h, .queue = "capped"});
  for (const char* part : {"CPUs=64", "MaxCPUsPerNode=4", "MaxMemPerNode=8000", "RealMemory=250000", "MaxTime=01:00:00",
                           "--queue capped --cores 4 --processes 4 --memory 8000M --walltime 01:00:00"}) {
    CHECK_THAT(checked.refusal, ContainsSubstring(part));
  }
  CHECK(check({.cores = 4, .processes = 4, .memory_bytes = parse_bytes("8000M"), .walltime = 1h, .queue = "capped"})
            .passes());
}

TEST_CASE("the memory suggested suits the cores suggested") {
  CHECK_THAT(check({.cores = 10, .memory_bytes = parse_bytes("30000M")}).refusal,
             ContainsSubstring("MaxMemPerCPU=2000; that takes 15 CPUs") &&
                 ContainsSubstring("--cores 10 --memory 20000M") && ContainsSubstring("it fits --queue mixed"));
}

TEST_CASE("one type of node must have all that is asked for") {
  CHECK(check({.cores = 96, .queue = "mixed"}).passes());
  CHECK(check({.memory_bytes = parse_bytes("800G"), .queue = "mixed"}).passes());
  CHECK_FALSE(check({.cores = 96, .memory_bytes = parse_bytes("800G"), .queue = "mixed"}).passes());
  CHECK_THAT(check({.cores = 96, .queue = "mixed", .gres = "gpu:1"}).refusal, ContainsSubstring("CPUs=32"));
}

TEST_CASE("GPUs are checked by type and count, and a site's own resources pass") {
  for (const char* gres : {"gpu", "gpu:10", "gpu:quadro_rtx_6000:1", "gpu:v100:2", "gpu:2080ti", "scratch:20G,gpu:1"}) {
    CAPTURE(gres);
    CHECK(check({.queue = "mixed", .gres = gres}).passes());
  }
  CHECK_THAT(check({.queue = "mixed", .gres = "gpu:rtx6000:1,scratch:20G"}).refusal,
             ContainsSubstring("no GPU of the type rtx6000") && ContainsSubstring("gpu:quadro_rtx_6000:10") &&
                 ContainsSubstring(":1,scratch:20G"));
  CHECK_THAT(check({.queue = "mixed", .gres = "gpu:v100:3"}).refusal, ContainsSubstring("--gres gpu:v100:2"));
  CHECK_THAT(check({.gres = "gpu:11"}).refusal,
             ContainsSubstring("it has no GPUs") && ContainsSubstring("--queue mixed") && ContainsSubstring("gpu:10"));
}

TEST_CASE("the check uses the final directives, after skips and extras") {
  CHECK(check({.memory_bytes = parse_bytes("900G"), .skipped_directives = {"--mem"}}).passes());
  CHECK_THAT(check({.cores = 4, .extra_directives = {"--mem-per-cpu=8000"}}).refusal,
             ContainsSubstring("MaxMemPerCPU"));
  CHECK_THAT(check({.extra_directives = {"-p capped -N 2"}}).refusal, ContainsSubstring("MaxNodes=1"));
  CHECK_THAT(check({.extra_directives = {"--time=0"}}).refusal, ContainsSubstring("MaxTime=2-00:00:00"));
  CHECK_FALSE(check({.queue = "mixed", .extra_directives = {"--gpus-per-node=a100:1"}}).passes());
  CHECK_THAT(check({.cores = 5}, "capped").refusal, ContainsSubstring("MaxCPUsPerNode=4"));
}

TEST_CASE("of several partitions one must fit, and otherwise each is explained") {
  CHECK(check({.queue = "closed,wide,capped"}).passes());
  CHECK_THAT(check({.queue = "closed,wide"}).refusal,
             ContainsSubstring("State=DRAIN") && ContainsSubstring("MinNodes=4"));
  CHECK_THAT(check({.queue = "nope"}).refusal, ContainsSubstring("whole, mixed, capped"));
  CHECK_THAT(joined(check({.queue = "resting"}).warnings), ContainsSubstring("State=DOWN"));
}

TEST_CASE("the nodes suggested are within the partition's least and greatest number") {
  CHECK_THAT(check({.queue = "wide"}).refusal, ContainsSubstring("--queue wide --nodes 4 --cores 1"));
  CHECK(check({.queue = "wide", .nodes = 4}).passes());
  CHECK_THAT(check({.queue = "capped", .nodes = 2}).refusal, ContainsSubstring("--queue capped --nodes 1 --cores 1"));
}

TEST_CASE("a small job that would be billed for a whole node passes with a warning") {
  CHECK(check({.cores = 4}).passes());
  CHECK_THAT(joined(check({.cores = 4}).warnings),
             ContainsSubstring("OverSubscribe=EXCLUSIVE") && ContainsSubstring("--queue mixed or capped"));
  CHECK_THAT(joined(check({.queue = "mixed", .extra_directives = {"--exclusive"}}).warnings),
             ContainsSubstring("leave --exclusive out"));
  CHECK(check({.cores = 64}).warnings.empty());
  CHECK(check({.cores = 4, .queue = "mixed"}).warnings.empty());
}

TEST_CASE("where Slurm cannot be asked, the request passes with a warning") {
  const ScratchFolder empty;
  Commands slurm{{{"PATH", empty.path()}}};
  const RequestCheck checked = check_request({.cores = 1000}, slurm);
  CHECK(checked.passes());
  CHECK_THAT(joined(checked.warnings), ContainsSubstring("not checked") && ContainsSubstring("scontrol"));
}
