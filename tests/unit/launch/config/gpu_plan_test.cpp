#include <fmt/core.h>

#include "common/base/ranges.hpp"
#include "launch/config/gpu_plan.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace weft::detail::launch;

namespace {

struct Rank {
  const char* mask;
  int cpus;
  std::vector<int> own;  ///< The rank's GPUs, as indices among the node's four.
  int index = 0;
  int count = 1;
  bool sees_all = false;
  std::optional<int> workers{};
};

/// Returns each worker's CPUs and slots, on a node whose GPUs are near CPUs 48-63, 16-31, 112-127 and 80-95.
std::string plan(const Rank& rank) {
  std::vector<gpu::GpuInfo> devices;
  for (const char* bus : {"01", "41", "81", "c1"}) devices.push_back({.pci_bus_id = fmt::format("0000:{}:00.0", bus)});
  gpu::Discovery found;
  for (const int index : rank.own) found.gpus.push_back(devices[index]);
  if (rank.sees_all) found.shared = devices;
  Allocation owned;
  owned.cpu_ids = parse_ranges(rank.mask);
  owned.cpus = rank.cpus;
  slurm::LaunchInfo launch_info;
  launch_info.local_rank = rank.index;
  launch_info.ranks_on_node = rank.count;

  ::setenv("HWLOC_XMLFILE", TOPOLOGIES "/zen2-4xa100.xml", 1);
  std::string text;
  for (const gpu::CpuPlacement& place : place_gpu_workers(found, owned, launch_info, rank.workers))
    text += fmt::format("{}:{} ", format_ranges(place.cpus), place.share);
  return text;
}

}  // namespace

TEST_CASE("ranks with one mask far from their GPUs split it between them") {
  for (int i = 0; i < 4; ++i) CHECK(plan({"0-11", 3, {i}, i, 4, true}) == fmt::format("{}-{}:3 ", 3 * i, 3 * i + 2));
}

TEST_CASE("a rank with a mask of its own keeps all of it") { CHECK(plan({"3-5", 3, {1}, 1, 4, true}) == "3-5:3 "); }

TEST_CASE("ranks on a whole node share out the cores that the GPUs leave over") {
  CHECK(plan({"0-127", 32, {0}, 0, 4, true}) == "48-63:16 0-15:16 ");
  CHECK(plan({"0-127", 32, {3}, 3, 4, true}) == "80-95:16 96-111:16 ");
}

TEST_CASE("a job that Slurm does not confine starts no more slots than it has CPUs") {
  CHECK(plan({"0-127", 3, {0}}) == "48-63:3 ");
  CHECK(plan({"0-127", 6, {0, 1}}) == "48-63:3 16-31:3 ");
}

TEST_CASE("nworkers adds CPU workers but never leaves a GPU idle") {
  CHECK(plan({.mask = "0-31", .cpus = 32, .own = {1}, .workers = 3}) == "16-31:16 0-15:8 0-15:8 ");
  CHECK(plan({.mask = "16-31,48-63", .cpus = 32, .own = {0, 1}, .workers = 1}) == "48-63:16 16-31:16 ");
}
