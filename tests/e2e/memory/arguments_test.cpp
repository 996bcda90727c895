// The memory that large arguments take, in the scheduler and on workers. The scheduler is in the test's process.

#include <unistd.h>

#include <fstream>

#include "tests/e2e/memory/fixture.hpp"

namespace e2e {
namespace {

long pick(long index, const std::string& table) { return index + table.back(); }
WEFT_TASK(pick);

long pick_word(long index, const std::vector<std::string>& words) { return index + std::ssize(words.back()); }
WEFT_TASK(pick_word);

long map_inside(long count, std::uint64_t bytes) {
  const weft::Client client = weft::get_client();
  return total(client.gather(client.map(pick, numbers(count, 0), std::string(bytes, 0))));
}
WEFT_TASK(map_inside);

/// Each node gives each of its two children an argument of its own, as large as the one that it got.
long pass_down(long depth, const std::string& bytes) {
  if (depth == 0) return 1;
  const weft::Client client = weft::get_client();
  const long seed = 2 * seed_of(bytes);
  return total(client.gather({client.submit(pass_down, depth - 1, pattern(seed, bytes.size())),
                              client.submit(pass_down, depth - 1, pattern(seed + 1, bytes.size()))}));
}
WEFT_TASK(pass_down);

/// Measures how far this process's resident memory rises above its present size.
class PeakGrowth {
 public:
  PeakGrowth() {
    std::ofstream{"/proc/self/clear_refs"} << "5";  // This resets the peak.
    start_ = peak_bytes(::getpid());
  }
  [[nodiscard]] std::uint64_t bytes() const { return peak_bytes(::getpid()) - start_; }

 private:
  std::uint64_t start_;
};

TEST_CASE_METHOD(Spilling, "an argument that a thousand tasks have in common is held once") {
  constexpr std::uint64_t size = 16 * mebibyte;
  constexpr long count = 1000;
  const weft::Client client = cluster({.nworkers = 2, .memory_limit = "256MiB"});
  const std::string table(size, 0);
  const std::vector<std::string> words(size / 8192, std::string(4096, 'w'));
  const PeakGrowth growth;
  // The tasks wait at a gate, so that all their arguments exist at once.
  const weft::Client gated = client.after(client.submit(hold, tally("started"), tally("gate")));
  std::vector<weft::Future<long>> picks;
  long offset = 0;
  SECTION("a map") { picks = gated.map(pick, numbers(count, 0), table); }
  SECTION("a map with an argument that is not flat") {
    picks = gated.map(pick_word, numbers(count, 0), words);
    offset = 4096;
  }
  SECTION("submits") {
    for (long i = 0; i < count; ++i) picks.push_back(gated.submit(pick, i, table));
  }
  tally("gate").add();
  CHECK(client.gather(picks) == numbers(count, offset));
  CHECK(client.submit(map_inside, count, size).get() == total(numbers(count, 0)));
  CHECK(growth.bytes() < 12 * size);
  CHECK(spill_files().empty());
  check_workers(client, 12 * size);
}

TEST_CASE_METHOD(Spilling, "arguments that submits take in turn are each sent twice at most") {
  constexpr long tables = 24;
  const weft::Client client = cluster({.memory_limit = "1GiB"});
  const PeakGrowth growth;
  const weft::Client gated = client.after(client.submit(hold, tally("started"), tally("gate")));
  std::vector<weft::Future<long>> seeds(20 * tables);
  for (long i = 0; i < std::ssize(seeds); ++i) seeds[i] = gated.submit(seed_of, pattern(i % tables, mebibyte));
  tally("gate").add();
  CHECK(total(client.gather(seeds)) == 20 * total(numbers(tables, 0)));
  CHECK(growth.bytes() < 6 * tables * mebibyte);
  check_workers(client, 6 * tables * mebibyte);
}

TEST_CASE_METHOD(Spilling, "arguments past the scheduler's budget wait on its disk") {
  constexpr long count = 100;
  const weft::Client client = cluster();
  const PeakGrowth growth;
  const weft::Client gated = client.after(client.submit(hold, tally("started"), tally("gate")));
  std::vector<weft::Future<long>> seeds;
  seeds.reserve(count);
  for (long seed = 0; seed < count; ++seed) seeds.push_back(gated.submit(seed_of, pattern(seed, 8 * mebibyte)));
  CHECK_FALSE(spill_files().empty());
  tally("gate").add();
  CHECK(client.gather(seeds) == numbers(count, 0));
  CHECK(growth.bytes() < 600 * mebibyte);
  wait_until("the files are gone", [&] { return spill_files().empty(); });
}

TEST_CASE_METHOD(Spilling, "a tree that passes large arguments down takes memory by its depth") {
  constexpr long depth = 9;
  const weft::Client client = cluster({.nworkers = 2, .memory_limit = "1GiB"});
  const PeakGrowth growth;
  CHECK(client.submit(pass_down, depth, pattern(1, 2 * mebibyte)).get() == 1 << depth);
  CHECK(growth.bytes() < 256 * mebibyte);  // The arguments add up to 2 GiB.
  check_workers(client, 256 * mebibyte);
}

}  // namespace
}  // namespace e2e
