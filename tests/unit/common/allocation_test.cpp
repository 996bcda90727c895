#include "common/os/allocation.hpp"

#include <numeric>

#include "common/os/process.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"

using namespace weft::detail;

namespace {

constexpr std::uint64_t mib = 1 << 20;

/// The /proc and /sys of a node with 128 CPUs and 256 GiB.
struct Node : ScratchFolder {
  Node() {
    write("proc/meminfo", "MemTotal:       268435456 kB\nMemFree:        1 kB\n");
    write("sys/devices/system/cpu/online", "0-63,64-126,127\n");
  }

  void use_v1(const std::string& mounted_part = "/") const {
    write("proc/self/cgroup", "5:cpuset:/\n4:memory:/job/step\n3:cpu,cpuacct:/job/step\n0::/\n");
    write("proc/self/mountinfo",
          "30 1 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
          "31 1 0:2 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
          "32 1 0:3 " +
              mounted_part + " /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  }

  void use_v2() const {
    write("proc/self/cgroup", "0::/job/step\n");
    write("proc/self/mountinfo", "30 1 0:1 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
  }

  [[nodiscard]] Allocation detect(const Environment& environment = {}, int ranks = 1, std::size_t in_mask = 128) const {
    std::vector<int> ids(in_mask);
    std::iota(ids.begin(), ids.end(), 0);
    slurm::LaunchInfo launch_info = slurm::deduce_launch({.variables = {environment}});
    if (ranks > 1 && launch_info.launcher == slurm::Launcher::none) launch_info.launcher = slurm::Launcher::srun;
    launch_info.ranks_on_node = ranks;
    return detect_allocation(launch_info, ids, path());
  }
};

Environment batch_script_and(Environment more) {
  more.insert({{"SLURM_CPUS_PER_TASK", "3"}, {"SLURM_CPUS_ON_NODE", "12"}, {"SLURM_TASKS_PER_NODE", "4(x2)"}});
  return more;
}

}  // namespace

TEST_CASE("without limits a process has its mask and the machine's memory") {
  const Allocation allocation = Node{}.detect({}, 1, 6);
  CHECK(allocation.cpus == 6);
  CHECK(allocation.cpus_source == "the CPU affinity mask");
  CHECK(allocation.memory_bytes == 262'144 * mib);
}

TEST_CASE("a parent's memory limit applies to an unlimited cgroup") {
  const Node node;
  std::string file;
  SECTION("v1") {
    node.use_v1();
    node.write("sys/fs/cgroup/memory/job/step/memory.limit_in_bytes", "9223372036854771712\n");
    node.write("sys/fs/cgroup/memory/job/step/memory.stat", "hierarchical_memory_limit 268435456\n");
    file = node.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "268435456\n");
  }
  SECTION("v1 in a container that cannot see the parent") {
    node.use_v1("/job/step");
    file = node.write("sys/fs/cgroup/memory/memory.stat", "cache 0\nhierarchical_memory_limit 268435456\n");
  }
  SECTION("v2") {
    node.use_v2();
    node.write("sys/fs/cgroup/job/step/memory.max", "max\n");
    file = node.write("sys/fs/cgroup/job/memory.max", "268435456\n");
  }
  CHECK(node.detect().memory_bytes == 256 * mib);
  CHECK(node.detect().memory_source == file);
  CHECK(node.detect({}, 4).memory_bytes == 64 * mib);
}

TEST_CASE("a parent's CPU quota is rounded up to whole CPUs") {
  const Node node;
  std::string file;
  SECTION("v1") {
    node.use_v1();
    node.write("sys/fs/cgroup/cpu,cpuacct/job/step/cpu.cfs_quota_us", "-1\n");
    node.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
    file = node.write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "250000\n");
  }
  SECTION("v2") {
    node.use_v2();
    node.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
    file = node.write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  }
  CHECK(node.detect().cpus == 3);
  CHECK_THAT(node.detect().cpus_source, ContainsSubstring(file));
  CHECK(node.detect({}, 8).cpus == 1);
}

TEST_CASE("a bare program in a batch script has all that the job was given on its node") {
  const Allocation allocation = Node{}.detect(batch_script_and({{"SLURM_MEM_PER_CPU", "1000"}}));
  CHECK(allocation.cpus == 12);
  CHECK(allocation.memory_bytes == 12'000 * mib);
  CHECK_THAT(allocation.memory_source, ContainsSubstring("SLURM_MEM_PER_CPU=1000"));
}

TEST_CASE("ranks share what the job has on their node") {
  const Node node;
  const Allocation rank = node.detect(batch_script_and({{"SLURM_MEM_PER_NODE", "1000"}}), 4);
  CHECK(rank.cpus == 3);
  CHECK(rank.memory_bytes == 250 * mib);
  CHECK_THAT(rank.memory_source, ContainsSubstring("shared by 4 ranks"));
  CHECK(node.detect({{"SLURM_CPUS_ON_NODE", "8"}}, 4).cpus == 2);
  CHECK(node.detect({{"SLURM_MEM_PER_GPU", "100"}, {"SLURM_GPUS_ON_NODE", "4"}}, 2).memory_bytes == 200 * mib);
  CHECK(node.detect({{"OMPI_COMM_WORLD_SIZE", "4"}, {"OMPI_COMM_WORLD_RANK", "0"}}, 4).cpus == 32);
}

TEST_CASE("an exact step has fewer CPUs than the job's variable says") {
  CHECK(Node{}.detect(batch_script_and({{"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_CPUS_ON_NODE", "1"}})).cpus == 1);
}

TEST_CASE("a small request on a whole node keeps to what it asked for, and says what it holds") {
  const Allocation allocation =
      Node{}.detect({{"SLURM_CPUS_PER_TASK", "4"}, {"SLURM_CPUS_ON_NODE", "128"}, {"SLURM_TASKS_PER_NODE", "1"}});
  CHECK(allocation.cpus == 4);
  CHECK_THAT(allocation.cpus_source, ContainsSubstring("of the 128"));
}

TEST_CASE("a rank that mpirun pinned to one core is told how to get more") {
  const Allocation allocation =
      Node{}.detect(batch_script_and({{"OMPI_COMM_WORLD_SIZE", "4"}, {"OMPI_COMM_WORLD_RANK", "0"}}), 4, 1);
  CHECK(allocation.cpus == 1);
  CHECK_THAT(allocation.cpus_source, ContainsSubstring("--bind-to none"));
}

TEST_CASE("Slurm's variables count only when they hold a limit") {
  const Allocation allocation = Node{}.detect({{"SLURM_MEM_PER_NODE", "0"}, {"SLURM_CPUS_ON_NODE", "many"}});
  CHECK(allocation.cpus == 128);
  CHECK(allocation.memory_bytes == 262'144 * mib);
}

TEST_CASE("kills for memory are counted in the cgroup, or else on the machine") {
  const Node node;
  CHECK_FALSE(oom_kill_count(node.path()));
  node.write("proc/vmstat", "pgfault 9\noom_kill 7\n");
  CHECK(oom_kill_count(node.path()) == 7U);
  node.use_v2();
  node.write("sys/fs/cgroup/job/memory.events", "oom 5\noom_kill 2\noom_group_kill 0\n");
  CHECK(oom_kill_count(node.path()) == 2U);
  node.use_v1();
  node.write("sys/fs/cgroup/memory/job/step/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
  CHECK(oom_kill_count(node.path()) == 3U);
}

TEST_CASE("this machine's allocation lies within its mask") {
  const Allocation allocation = detect_allocation();
  CHECK(allocation.cpus >= 1);
  CHECK(static_cast<std::size_t>(allocation.cpus) <= allocation.cpu_ids.size());
  CHECK(allocation.memory_bytes > 0);
}
