#include "worker/gpu/discovery/selection.hpp"

#include <fmt/core.h>

#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/worker/gpu/variables.hpp"

using namespace weft::detail;
using namespace weft::detail::gpu;

namespace {

/// One process of a node whose GPUs are named by their letters, in PCI order.
struct Scenario {
  std::string settings{};
  std::string gpus = "abcd";
  std::string request = "auto";
  LocalRank rank{};
  std::string record{};      ///< The output of scontrol.
  std::string cuda_order{};  ///< CUDA's order of the GPUs, if it differs from the PCI order.

  [[nodiscard]] Inventory inventory(const slurm::GpuAllocation& allocation) const {
    Inventory result;
    for (const char letter : gpus) {
      result.gpus.push_back({.uuid = fmt::format("GPU-{}0", letter), .pci_bus_id = {letter}, .minor = letter - 'a'});
    }
    const std::string counted = cuda_order.empty() ? gpus : cuda_order;
    std::vector<std::string>& order = result.cuda_order.emplace();
    for (const std::string& entry : split(allocation.visible.value_or("0,1,2,3"), ',')) {
      const std::size_t index = whole_integer<std::size_t>(entry).value_or(counted.size());
      if (index >= counted.size()) break;
      order.push_back(fmt::format("GPU-{}0", counted[index]));
    }
    return result;
  }

  [[nodiscard]] Selection select() const {
    slurm::GpuAllocation allocation = granted_by(variables(settings), rank.count);
    if (allocation.ambiguous) apply_job_record(allocation, record);
    return select_gpus(Request::parse(request), allocation, inventory(allocation), rank);
  }
};

std::string letters(const std::vector<GpuInfo>& gpus) {
  std::string text;
  for (const GpuInfo& gpu : gpus) text += gpu.uuid[4];
  return text;
}

std::string own(const Scenario& scenario) { return letters(scenario.select().own); }

/// Returns the GPUs that each rank selects, each rank's followed by a bar. RANK in the settings stands for the rank's
/// number.
std::string of_ranks(int count, const Scenario& scenario) {
  std::string text;
  for (int index = 0; index < count; ++index) {
    Scenario one = scenario;
    one.rank = {index, count};
    for (std::size_t at = 0; (at = one.settings.find("=RANK")) != std::string::npos;)
      one.settings.replace(at + 1, 4, std::to_string(index));
    const Selection selection = one.select();
    CHECK_FALSE(selection.refused);
    text += letters(selection.own) + '|';
  }
  return text;
}

std::string refusal(const Scenario& scenario) {
  const Selection selection = scenario.select();
  CHECK(selection.refused);
  CHECK(selection.own.empty());
  return selection.why_none;
}

std::string job(std::string_view settings) { return fmt::format("SLURM_JOB_ID=7 SLURMD_NODENAME=gn2 {}", settings); }

std::string four_tasks(std::string_view settings) {
  return job(fmt::format("SLURM_JOB_GPUS=0,1,2,3 SLURM_GPUS_ON_NODE=4 SLURM_GPUS_PER_TASK=a100:1 {}", settings));
}

}  // namespace

TEST_CASE("outside Slurm the visible GPUs are taken") {
  CHECK(own({}) == "abcd");
  CHECK(own({.settings = "CUDA_VISIBLE_DEVICES=3,1"}) == "bd");
  CHECK(own({.settings = "CUDA_VISIBLE_DEVICES=GPU-c,GPU-a0"}) == "ac");
  CHECK(own({.settings = "CUDA_VISIBLE_DEVICES=0", .cuda_order = "dcba"}) == "d");
  CHECK(own({.request = "none"}).empty());
  const Selection cut = Scenario{.settings = "CUDA_VISIBLE_DEVICES=0,2,-1,1"}.select();
  CHECK(letters(cut.own) == "ac");
  CHECK_THAT(joined(cut.warnings), ContainsSubstring("gives only 2 GPUs"));
}

TEST_CASE("a variable that hides every GPU is an error only if one was asked for") {
  const std::string value = GENERATE("", "-1", "NoDevFiles");
  const std::string setting = "CUDA_VISIBLE_DEVICES=" + value;
  const Selection automatic = Scenario{.settings = setting}.select();
  CHECK(automatic.own.empty());
  CHECK_FALSE(automatic.refused);
  CHECK_THAT(refusal({.settings = setting, .request = "0"}), ContainsSubstring("is \"" + value + "\""));
  CHECK_THAT(refusal({.settings = job("SLURM_JOB_GPUS=0 " + setting)}), ContainsSubstring("srun --gres=gpu:1"));
}

TEST_CASE("a list picks among the GPUs open to the process") {
  CHECK(own({.settings = "CUDA_VISIBLE_DEVICES=3,2", .request = "0"}) == "d");
  CHECK(own({.request = "GPU-b, 1, 3"}) == "bd");
  CHECK(of_ranks(2, {.request = "1,2"}) == "b|c|");
  CHECK_THAT(refusal({.settings = job("SLURM_JOB_GPUS=2 CUDA_VISIBLE_DEVICES=2"), .request = "GPU-a"}),
             ContainsSubstring("0 is GPU-c0"));
  for (const char* bad : {"", "all", "-1", "0,x", "GPU-"}) CHECK_THROWS_AS(Request::parse(bad), weft::Error);
}

TEST_CASE("four tasks get a GPU each from every launcher") {
  CHECK(own({.settings = four_tasks("CUDA_VISIBLE_DEVICES=0,1,2,3")}) == "abcd");
  CHECK(of_ranks(4, {.settings = four_tasks("SLURM_STEP_ID=0")}) == "a|b|c|d|");
  CHECK(of_ranks(4, {.settings = four_tasks("SLURM_STEP_ID=0 CUDA_VISIBLE_DEVICES=RANK SLURM_STEP_GPUS=RANK")}) ==
        "a|b|c|d|");
  CHECK(of_ranks(4, {.settings = four_tasks(
                         "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=RANK CUDA_VISIBLE_DEVICES=0,1,2,3")}) ==
        "a|b|c|d|");
  CHECK(of_ranks(4, {.settings = four_tasks(
                         "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=RANK CUDA_VISIBLE_DEVICES=RANK")}) == "a|b|c|d|");
}

TEST_CASE("ranks that see the same GPUs share them out") {
  const Scenario step{
      .settings = job("SLURM_STEP_ID=0 SLURM_STEP_GPUS=0,1,2,3 SLURM_GPUS_ON_NODE=4 CUDA_VISIBLE_DEVICES=0,1,2,3")};
  CHECK(of_ranks(4, step) == "a|b|c|d|");
  CHECK(of_ranks(3, step) == "ab|c|d|");
  CHECK(of_ranks(2, step) == "ab|cd|");
  CHECK(of_ranks(3, {.settings = job("SLURM_JOB_GPUS=2,3 SLURM_GPUS_ON_NODE=2 CUDA_VISIBLE_DEVICES=2,3")}) == "c|d||");
}

TEST_CASE("GPUs that other ranks may not see go to the first rank that locks them") {
  const Selection selection = Scenario{.settings = "CUDA_VISIBLE_DEVICES=2,3", .rank = {1, 2}}.select();
  CHECK(letters(selection.own) == "d");
  CHECK(letters(selection.unassigned) == "c");
  CHECK(selection.shared.empty());
}

TEST_CASE("behind cgroups every rank's GPU is number 0") {
  const Scenario third{
      .settings = four_tasks("SLURM_STEP_ID=0 CUDA_VISIBLE_DEVICES=0 SLURM_STEP_GPUS=2"), .gpus = "c", .rank = {2, 4}};
  CHECK(own(third) == "c");
  CHECK(third.select().warnings.empty());
  CHECK(of_ranks(2, {.settings = job("SLURM_JOB_GPUS=2,3 CUDA_VISIBLE_DEVICES=0,1"), .gpus = "cd"}) == "c|d|");
  CHECK(own({.settings = job("SLURM_JOB_GPUS=2,3"), .gpus = "cd"}) == "cd");
}

TEST_CASE("mpirun's second node gets the GPUs that its one Slurm task was not shown") {
  Scenario scenario{
      .settings = job(
          "SLURM_JOB_NUM_NODES=2 SLURM_JOB_GPUS=0,2 SLURM_GPUS_PER_TASK=a100:1 SLURM_GPUS_ON_NODE=1 "
          "SLURM_STEP_ID=0 SLURM_STEP_GPUS=1 CUDA_VISIBLE_DEVICES=1 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=2")};
  CHECK(of_ranks(2, scenario) == "b||");
  scenario.record =
      " Nodes=gn1 CPU_IDs=0 Mem=8000 GRES=gpu:a100:2(IDX:0,2)\n Nodes=gn[2-3] CPU_IDs=0 Mem=8000 "
      "GRES=gpu:a100:2(IDX:1,3)\n";
  CHECK(of_ranks(2, scenario) == "b|d|");

  scenario.gpus = "b";
  scenario.settings += " CUDA_VISIBLE_DEVICES=0";
  scenario.rank = {0, 2};
  CHECK(of_ranks(2, scenario) == "b||");
  CHECK_THAT(joined(scenario.select().warnings), ContainsSubstring("srun --gpus-per-task=1"));
}

TEST_CASE("another job's GPU is never taken") {
  CHECK(own({.settings = job("SLURM_JOB_GPUS=2,3")}) == "cd");
  const Selection overwritten = Scenario{.settings = job("SLURM_JOB_GPUS=2 CUDA_VISIBLE_DEVICES=0,1,2,3")}.select();
  CHECK(letters(overwritten.own) == "c");
  CHECK_THAT(joined(overwritten.warnings), ContainsSubstring("3 GPUs outside this job's allocation"));
  CHECK_THAT(refusal({.settings = job("SLURM_JOB_GPUS=2 CUDA_VISIBLE_DEVICES=0")}), ContainsSubstring("another job's"));

  SECTION("by the first node's numbers") {
    Scenario scenario{.settings = job("SLURM_JOB_NUM_NODES=2 SLURM_STEP_ID=0 SLURM_JOB_GPUS=0,1 SLURM_GPUS_ON_NODE=2")};
    CHECK_THAT(refusal(scenario), ContainsSubstring("srun --gres=gpu:2"));
    scenario.record =
        "Nodes=gn1 CPU_IDs=0 Mem=1 GRES=gpu:2(IDX:0-1)\nNodes=gn2 CPU_IDs=0 Mem=1 GRES=nic:1(IDX:0),gpu:2(IDX:2-3)";
    CHECK(own(scenario) == "cd");
  }
  SECTION("by a number that may mean either of two GPUs") {
    const slurm::GpuAllocation allocation = granted_by(variables(job("SLURM_JOB_GPUS=0")), 1);
    Inventory inventory = Scenario{}.inventory(allocation);
    std::swap(inventory.gpus[0].minor, inventory.gpus[1].minor);
    CHECK(select_gpus({}, allocation, inventory).refused);
  }
  SECTION("by a job that asked for none") {
    for (const char* leaked : {"", "CUDA_VISIBLE_DEVICES=0"}) {
      const Selection selection = Scenario{.settings = job(leaked)}.select();
      CHECK(selection.own.empty());
      CHECK_FALSE(selection.refused);
    }
    CHECK_THAT(refusal({.settings = job(""), .request = "0"}), ContainsSubstring("--gres=gpu:1"));
  }
}

TEST_CASE("a job with shards has their GPU, even if no variable names it") {
  CHECK(own({.settings = job("SLURM_SHARDS_ON_NODE=2"), .record = "Nodes=gn2 CPU_IDs=0 Mem=1 GRES=shard:2(IDX:2)"}) ==
        "c");
}

TEST_CASE("salloc's shell is told to use srun") {
  Scenario shell{.settings = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=gn1",
                 .record = "   JOB_GRES=gpu:a100:1\n     Nodes=gn1 CPU_IDs=0 Mem=4000 GRES=gpu:a100:1(IDX:0)\n"};
  CHECK_THAT(refusal(shell), ContainsSubstring("srun --gres=gpu:1 PROGRAM"));
  shell.record = "     Nodes=gn1 CPU_IDs=0 Mem=4000 GRES=\n";
  CHECK_FALSE(shell.select().refused);
  CHECK(shell.select().warnings.empty());
  shell.record = "";
  CHECK(own(shell).empty());
  CHECK_THAT(joined(shell.select().warnings), ContainsSubstring("scontrol did not say"));
  CHECK(own({.settings = job("SLURM_STEP_ID=0 SLURM_STEP_GPUS=0 CUDA_VISIBLE_DEVICES=0")}) == "a");
}

TEST_CASE("a granted GPU that cannot be used is a refusal") {
  const slurm::GpuAllocation allocation = granted_by(variables(job("SLURM_JOB_GPUS=0 CUDA_VISIBLE_DEVICES=0")), 1);
  const Selection selection = select_gpus({}, allocation, {.unusable = "there is no driver."});
  CHECK(selection.refused);
  CHECK_THAT(selection.why_none, ContainsSubstring("SLURM_JOB_GPUS=0") && ContainsSubstring("no driver") &&
                                     ContainsSubstring("--exclude=gn2"));
  CHECK_FALSE(select_gpus(Request::parse("none"), allocation, {}).refused);
}

TEST_CASE("a node is found in Slurm's host lists") {
  const auto found = [](const char* node, const char* list) {
    slurm::GpuAllocation allocation{.node = node};
    apply_job_record(allocation, fmt::format("Nodes={} CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:0)", list));
    return allocation.count == 1;
  };
  CHECK(found("gn010", "big1,gn[001-003,009-011]"));
  CHECK(found("big1", "gn[1,3],big1"));
  CHECK(found("r2n4-ib", "r[1-2]n[3,4]-ib,x"));
  CHECK_FALSE(found("gn10", "gn[1-2]"));
  CHECK_FALSE(found("gn1", "gn[01-02],gn11"));
  CHECK_FALSE(found("gn1", "gn[1"));
}
