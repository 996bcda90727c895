#include "launch/slurm/partition_defaults.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::slurm;

namespace {

/// The default MiB of a job of three CPUs and two GPUs, in all and for each CPU, on nodes of 16 cores with 2 threads.
std::pair<std::uint64_t, std::uint64_t> default_memory(const std::string& settings, std::string_view config = {}) {
  const Partition partition =
      parse_partitions({"PartitionName=p " + settings, "p|32|1:16:2|64000|(null)", config}).at(0);
  NodeRequest requested;
  requested.cpus = 3;
  requested.gpus = parse_gpu_gres("gpu:2");
  const PartitionDefaults defaults = defaults_for(partition, partition.nodes.at(0), requested);
  return {defaults.memory_mib, defaults.mib_per_cpu};
}

}  // namespace

TEST_CASE("a job that asks for no memory gets the partition's default, else the cluster's, else the node's") {
  using Mib = std::pair<std::uint64_t, std::uint64_t>;
  CHECK(default_memory("DefMemPerCPU=1000", "DefMemPerNode = 8000") == Mib{4000, 1000});
  CHECK(default_memory("DefMemPerCPU=1000 OverSubscribe=EXCLUSIVE") == Mib{32'000, 1000});
  CHECK(default_memory("DefMemPerCPU=1000 JobDefaults=DefCpuPerGPU=2,DefMemPerGPU=6000") == Mib{12'000, 3000});
  CHECK(default_memory("DefMemPerNode=UNLIMITED", "DefMemPerNode = 8000") == Mib{8000, 2000});
  CHECK(default_memory("DefMemPerNode=UNLIMITED", "DefMemPerNode = UNLIMITED") == Mib{64'000, 2000});
}
