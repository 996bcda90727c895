// Tests of the generated kernels that need no GPU. On a fake GPU their source runs on the host, and is compared with
// the reference. The real NVRTC then compiles the same source for the oldest and newest architecture that it supports.

#include <iostream>
#include <regex>

#include "array/execution/cuda/device_headers.hpp"
#include "tests/e2e/array/cuda/kernel_status.hpp"
#include "tests/e2e/array/cuda/layouts.hpp"
#include "tests/e2e/array/expressions.hpp"
#include "tests/e2e/array/support.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/worker/gpu/on_fakes/fake_node.hpp"

namespace {

namespace fs = std::filesystem;
using weft::detail::gpu::Nvrtc;

const Nvrtc& real_nvrtc() {
  static const Nvrtc nvrtc = Nvrtc::find(Nvrtc::search_path({}), 80, INT_MAX);
  return nvrtc;
}

Nvrtc::Output compile(const std::string& source, int architecture) {
  return real_nvrtc().compile(source, weft::detail::arrays::cuda::device_headers(), architecture);
}

std::vector<int> oldest_and_newest() {
  return {real_nvrtc().architectures().front(), real_nvrtc().architectures().back()};
}

std::vector<std::string> sources_in(const fs::path& folder) {
  std::vector<std::string> sources;
  for (const fs::path& path : fs::directory_iterator{folder}) sources.push_back(e2e::read_file(path));
  REQUIRE(!sources.empty());
  return sources;
}

void check_generated_kernels(const std::function<void(const weft::Client&)>& check) {
  const ScratchFolder folder;
  if (on_fake_node("--count 1 --sources " + folder.path().string(), std::chrono::hours{1})) {
    ::setenv("WEFT_KERNEL_CACHE", "off", 1);
    const weft::Client client = e2e::start({.nworkers = 2, .gpus = "0"});
    check(client);
    // The results alone prove nothing: the interpreter would have replaced a kernel that failed its check.
    const nlohmann::json kernels = kernel_status(client);
    CHECK(kernels["problem"].get<std::string>().empty());
    CHECK(kernels["interpreted"] == 0);
    return;
  }
  for (const std::string& source : sources_in(folder.path())) {
    INFO(source);
    for (const int architecture : oldest_and_newest())
      CHECK(compile(source, architecture).cubin.starts_with("\177ELF"));
  }
}

void check_random_expression_kernels(unsigned first_seed, unsigned count) {
  check_generated_kernels([=](const weft::Client& client) {
    for (unsigned seed = first_seed; seed < first_seed + count; ++seed)
      REQUIRE_NOTHROW(check_random_expressions(client, seed));
  });
}

std::string output_of(weft::detail::Command command) {
  const weft::detail::CommandOutput run = run_captured(std::move(command), std::chrono::seconds{100});
  INFO(run.errors);
  REQUIRE(run.succeeded());
  return run.output;
}

/// The kernel sources that the benchmark's workloads generate. The sources do not depend on the sizes.
std::vector<std::string> workload_sources(const std::vector<std::string>& workloads) {
  const ScratchFolder folder;
  weft::detail::Command command = with_fake_gpus("--count 1 --sources " + folder.path().string(), GPU_ARRAYS);
  command.arguments.insert(command.arguments.end(), {"60", "128"});
  command.arguments.insert(command.arguments.end(), workloads.begin(), workloads.end());
  command.environment["WEFT_KERNEL_CACHE"] = "off";
  output_of(command);
  return sources_in(folder.path());
}

/// Counts the instructions of the shortest loop that computes an arcsine and an arccosine. The loop is recognised by
/// its two square roots, one for each function.
std::size_t arcs_loop_length(const fs::path& cubin) {
  const std::string listing = output_of({CUDA_TOOLS "/bin/nvdisasm", {"nvdisasm", "--print-code", cubin}});
  static const std::regex label{R"((\.L_\w+):)"}, branch{R"(BRA.*`\((\.L_\w+)\))"};
  // The numbers of instructions and of square roots before each label.
  std::map<std::string, std::pair<std::size_t, int>> before_label;
  std::size_t instructions = 0, shortest = 0;
  int roots = 0;
  for (const std::string& line : weft::detail::split(listing, '\n')) {
    std::smatch match;
    if (std::regex_match(line, match, label)) before_label[match[1]] = {instructions, roots};
    if (!line.starts_with("/*") || !line.ends_with(';')) continue;
    ++instructions;
    roots += line.find("MUFU.RSQ64H") != std::string::npos ? 1 : 0;
    if (!std::regex_search(line, match, branch) || !before_label.contains(match[1])) continue;
    const auto [start, roots_before] = before_label[match[1]];
    if (roots - roots_before == 2 && (shortest == 0 || instructions - start < shortest))
      shortest = instructions - start;
  }
  REQUIRE(shortest > 100);
  return shortest;
}

}  // namespace

TEST_CASE("kernels that step along rows are right, and NVRTC compiles them") {
  check_generated_kernels(check_row_layouts);
}
TEST_CASE("kernels that step down columns are right, and NVRTC compiles them") {
  check_generated_kernels(check_column_layouts);
}
TEST_CASE("kernels that read tiles are right, and NVRTC compiles them") { check_generated_kernels(check_tile_layouts); }
TEST_CASE("kernels that skip NaN or find a position are right, and NVRTC compiles them") {
  check_generated_kernels(check_every_reduction);
}
TEST_CASE("kernels with every operation are right, and NVRTC compiles them") {
  check_generated_kernels(check_every_operation);
}
TEST_CASE("kernels of random expressions are right, and NVRTC compiles them: 1") {
  check_random_expression_kernels(1001, 1);
}
TEST_CASE("kernels of random expressions are right, and NVRTC compiles them: 2") {
  check_random_expression_kernels(1002, 1);
}
TEST_CASE("kernels of random expressions are right, and NVRTC compiles them: 3") {
  check_random_expression_kernels(1003, 1);
}

// This hidden case is run by `./dev kernels`.
TEST_CASE("kernels of many random expressions are right", "[.many-kernels]") {
  check_random_expression_kernels(2000, std::stoi(weft::detail::environment_variable("KERNEL_SEEDS").value_or("1")));
}

TEST_CASE("the benchmark's kernels have no stack frame and no spills") {
  static const std::regex usage{R"((\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads)"};
  std::vector<int> architectures = oldest_and_newest();
  architectures.insert(architectures.end(), {80, 90});
  for (const std::string& source : workload_sources({})) {
    for (const int architecture : architectures) {
      const std::string log = compile(source, architecture).log;
      INFO(source << log);
      std::sregex_iterator kernel{log.begin(), log.end(), usage}, end;
      CHECK(kernel != end);
      for (; kernel != end; ++kernel) CHECK(kernel->format("$1 $2 $3") == "0 0 0");
    }
  }
}

TEST_CASE("the inner loop of arcs is within 1.2 of the instructions of the one written by hand") {
  if (std::string{CUDA_TOOLS}.empty()) {
    skip("this case needs conda-forge's nvdisasm. Install micromamba for ./dev test.");
    return;
  }
  const std::vector<std::string> sources = workload_sources({"arcs"});
  REQUIRE(sources.size() == 1);
  const ScratchFolder folder;
  const fs::path ours = folder.path() / "ours.cubin", by_hand = folder.path() / "by_hand.cubin";
  for (const int architecture : {75, 80, 90, real_nvrtc().architectures().back()}) {
    e2e::write_file(ours, compile(sources[0], architecture).cubin);
    output_of({NVCC,
               {NVCC, "-cubin", "-ccbin", HOST_COMPILER, "-arch=sm_" + std::to_string(architecture), "-o", by_hand,
                ARCS_BY_HAND}});
    const std::size_t generated = arcs_loop_length(ours), limit = arcs_loop_length(by_hand);
    std::cout << "sm_" << architecture << ": " << generated << " instructions, and " << limit << " by hand\n";
    CHECK(10 * generated <= 12 * limit);
  }
}
