#include "worker/gpu/placement/placement.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <future>

#include "common/base/ranges.hpp"
#include "common/base/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"
#include "worker/gpu/placement/binding.hpp"

using namespace weft::detail;
using namespace weft::detail::gpu;

namespace {

constexpr const char* zen = "zen2-4xa100.xml";
constexpr const char* xeon = "xeon-10xrtx.xml";

PlacementPlan plan(const char* topology, const char* owned, const char* buses, std::optional<int> cpu_workers = {}) {
  PlacementRequest request{.owned = parse_ranges(owned), .cpu_workers = cpu_workers};
  for (const std::string& bus : split(buses, ',')) request.gpus.push_back({.pci_bus_id = "0000:" + bus + ":00.0"});
  ::setenv("HWLOC_XMLFILE", fmt::format("{}/{}", TOPOLOGIES, topology).c_str(), 1);
  PlacementPlan result = plan_placement(request);
  ::unsetenv("HWLOC_XMLFILE");
  return result;
}

std::string cpus(const std::vector<CpuPlacement>& placements) {
  std::string text;
  for (const CpuPlacement& placement : placements) text += format_ranges(placement.cpus) + '|';
  return text;
}

}  // namespace

TEST_CASE("on a whole node each GPU gets its near cores and CPU workers get the rest") {
  const PlacementPlan whole = plan(zen, "0-127", "01,41,81,c1");
  CHECK(cpus(whole.gpu_workers) == "48-63|16-31|112-127|80-95|");
  CHECK(whole.gpu_workers[0].numa_node == 3);
  CHECK(cpus(whole.cpu_workers) == "0-15|32-47|64-79|96-111|");
  CHECK(whole.warning.empty());
}

TEST_CASE("a GPU gets only those near cores that the job owns") {
  const PlacementPlan part = plan(zen, "44-50", "01");
  CHECK(cpus(part.gpu_workers) == "48-50|");
  CHECK(cpus(part.cpu_workers) == "44-47|");
}

TEST_CASE("with no near core a GPU gets the job's own and one warning") {
  const PlacementPlan far = plan(zen, "0-11", "01,41,81,c1");
  CHECK(cpus(far.gpu_workers) == "0-2|3-5|6-8|9-11|");
  CHECK(far.cpu_workers.empty());
  CHECK_THAT(far.warning, ContainsSubstring("owns CPUs 0-11") && ContainsSubstring("0000:01:00.0 is near CPUs 48-63"));

  const PlacementPlan mixed = plan(zen, "48-59", "41,01,81,c1");
  CHECK(cpus(mixed.gpu_workers) == "51-53|48-50|54-56|57-59|");
  CHECK_THAT(mixed.warning, !ContainsSubstring("0000:01:00.0"));
  CHECK(cpus(plan(zen, "0-1", "01,41,81,c1").gpu_workers) == "0|0|1|1|");
  CHECK(cpus(plan(zen, "48", "01,41").gpu_workers) == "48|48|");
}

TEST_CASE("ten GPUs on one socket split its cores and leave the other to CPU tasks") {
  const PlacementPlan ten = plan(xeon, "0-63", "1a,1b,1c,1d,1e,3d,3e,3f,40,41");
  CHECK(cpus(ten.gpu_workers) ==
        "0,32|1-2,33-34|3,35|4-5,36-37|6-7,38-39|8,40|9-10,41-42|11,43|12-13,44-45|14-15,46-47|");
  CHECK(cpus(ten.cpu_workers) == "16-31,48-63|");
  CHECK(cpus(plan(xeon, "0,32", "1a,1b").gpu_workers) == "0|32|");
}

TEST_CASE("GPUs of unknown locality split the job's cores without a warning") {
  const PlacementPlan unknown = plan(zen, "0-3", "ee,ef");
  CHECK(cpus(unknown.gpu_workers) == "0-1|2-3|");
  CHECK(unknown.warning.empty());
  CHECK(cpus(plan_placement({.owned = {4, 5}, .gpus = {{}, {}}}, Topology{}).gpu_workers) == "4|5|");
}

TEST_CASE("CPU workers are spread over NUMA nodes") {
  CHECK(cpus(plan(zen, "0-127", "", 2).cpu_workers) == "0-63|64-127|");
  const PlacementPlan four = plan(xeon, "0-63", "", 4);
  CHECK(cpus(four.cpu_workers) == "0-15,32-47|0-15,32-47|16-31,48-63|16-31,48-63|");
  CHECK(four.cpu_workers[3].numa_node == 1);
  CHECK(four.cpu_workers[3].share == 16);
}

TEST_CASE("without GPUs the NUMA nodes come from sysfs and a single node causes no binding") {
  const ScratchFolder nodes;
  nodes.write("has_cpu", "0,2\n");
  nodes.write("node0/cpulist", "0-1,4-5\n");
  nodes.write("node2/cpulist", "2-3,6-7\n");
  const PlacementPlan two =
      plan_placement({.owned = parse_ranges("1-6"), .cpu_workers = 2}, load_numa_nodes(nodes.path()));
  CHECK(cpus(two.cpu_workers) == "1,4-5|2-3,6|");
  CHECK(two.cpu_workers[1].numa_node == 2);
  CHECK(cpus(plan(zen, "0-3", "", 2).cpu_workers) == "none|none|");
}

TEST_CASE("binding reports what the kernel gave and survives a refusal") {
  const std::vector<int> before = bind_process({}).cpus;
  REQUIRE_FALSE(before.empty());
  constexpr int absent = 30000;

  const Binding refused = bind_process({.cpus = {absent}, .numa_node = 900});
  CHECK(refused.cpus == before);
  CHECK_THAT(refused.warning, ContainsSubstring("Invalid argument"));

  std::promise<void> bound;
  auto older_thread = std::async(std::launch::async, [&] {
    bound.get_future().wait();
    return bind_process({}).cpus;
  });
  const Binding narrowed = bind_process({.cpus = {before.back(), absent}, .numa_node = 900});
  bound.set_value();
  CHECK(narrowed.cpus == std::vector{before.back()});
  CHECK(narrowed.numa_node != 900);
  CHECK_THAT(narrowed.warning, ContainsSubstring("only some"));
  CHECK(older_thread.get() == narrowed.cpus);

  CHECK(bind_process({.cpus = before}).warning.empty());
}
