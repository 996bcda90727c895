#include <set>

#include "tests/support/catch.hpp"
#include "tests/support/skip.hpp"
#include "tests/unit/worker/gpu/variables.hpp"
#include "worker/gpu/discovery/discovery.hpp"
#include "worker/gpu/driver/driver.hpp"
#include "worker/gpu/driver/kernel_image.hpp"
#include "worker/gpu/health/test_pattern.hpp"

using namespace weft::detail;
using namespace weft::detail::gpu;

TEST_CASE("the kernels' threads cover every word once and find one wrong bit") {
  const Pattern pattern{.count = 1000, .seed = 5, .rounds = 3};
  const std::uint64_t threads = GENERATE(1, 7, 4096);
  std::vector<std::uint32_t> words(pattern.count);
  for (std::uint64_t thread = 0; thread < threads; ++thread) fill_for_thread(words.data(), pattern, thread, threads);
  const auto wrong = [&](const Pattern& expected) {
    std::uint64_t total = 0;
    for (std::uint64_t thread = 0; thread < threads; ++thread)
      total += count_wrong_for_thread(words.data(), expected, thread, threads);
    return total;
  };
  CHECK(std::set(words.begin(), words.end()).size() == pattern.count);
  CHECK(wrong(pattern) == 0);
  CHECK(wrong({.count = pattern.count, .seed = 6, .rounds = 3}) == pattern.count);
  CHECK(wrong({.count = pattern.count, .seed = 5, .rounds = 4}) == pattern.count);
  words[GENERATE(0, 999)] ^= 1;
  CHECK(wrong(pattern) == 1);
}

TEST_CASE("without a driver or without CUDA discovery says why and starts no process") {
  if (toolkit_major() == 0) CHECK_THROWS_WITH(driver(), ContainsSubstring("built without CUDA"));
  if (driver_may_exist()) {
    skip("this machine has a driver.");
    return;
  }
  // The program does not exist, so starting a probe would produce a different message.
  Prober prober{{"/no/such/program", {"program"}, {}}};
  const Discovery automatic = discover(prober, {}, {});
  CHECK_FALSE(automatic.refused);
  CHECK(automatic.warnings.empty());
  CHECK_THAT(automatic.why_none, ContainsSubstring("no NVIDIA driver"));

  prober.command.environment =
      variables("PATH=/no/such SLURM_JOB_ID=7 SLURMD_NODENAME=gn1 SLURM_JOB_GPUS=0 CUDA_VISIBLE_DEVICES=0");
  CHECK(discover(prober, granted_by(prober.command.environment), {}).refused);
}
