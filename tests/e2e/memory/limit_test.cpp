// Workers keep under their memory limit, whatever it is that would fill them.

#include <atomic>
#include <thread>

#include <nlohmann/json.hpp>

#include "tests/e2e/memory/disk.hpp"
#include "tests/e2e/memory/fixture.hpp"

namespace e2e {
namespace {

bool hold_children(long count, std::uint64_t size) {
  const Patterns children = make_patterns(weft::get_client(), count, size);
  long seed = 0;
  return std::ranges::all_of(children, [&](const auto& child) { return seed_of(child.get()) == seed++; });
}
WEFT_TASK(hold_children);

bool scatter_many(long count, std::uint64_t size) {
  Patterns scattered;
  for (long i = 0; i < count; ++i) scattered.push_back(weft::get_client().scatter(pattern(i, size)));
  return are_intact(weft::get_client(), scattered);
}
WEFT_TASK(scatter_many);

bool pass_by_value(long count, std::uint64_t size) {
  std::vector<weft::Future<long>> children;
  children.reserve(count);
  for (long i = 0; i < count; ++i) children.push_back(weft::get_client().submit(seed_of, pattern(i, size)));
  return weft::get_client().gather(children) == numbers(count, 0);
}
WEFT_TASK(pass_by_value);

std::atomic<long> hogs{0};

/// Uses that much memory for a while. Returns how many such tasks were running when it began, itself included.
long hog(long /*index*/, std::uint64_t size) {
  const long seen = ++hogs;
  {
    const std::string memory = pattern(1, size);
    std::this_thread::sleep_for(150ms);
    if (memory.back() != 1) return -1;
  }
  --hogs;
  return seen;
}
WEFT_TASK(hog);

long hog_until(std::uint64_t size, const Tally& started, const Tally& gate) {
  const std::string memory = pattern(1, size);
  return hold(started, gate) + memory.back();
}
WEFT_TASK(hog_until);

void leak(std::uint64_t size) {
  static std::vector<std::string> cache;
  cache.push_back(pattern(0, size));
}
WEFT_TASK(leak);

std::uint64_t spilled_bytes(const weft::Client& client) {
  return nlohmann::json::parse(client.scheduler_info()).at("workers").at(0).value("spilled_bytes", std::uint64_t{0});
}

TEST_CASE_METHOD(Spilling, "results beyond the limit go to disk and come back for tasks and clients") {
  const weft::Client client = cluster({.worker_ttl = "2s"});
  Patterns patterns = make_patterns(client, 50, 4 * mebibyte);
  wait_until("the status shows them", [&] { return spilled_bytes(client) > 200 * mebibyte - limit; });
  CHECK(seed_of(patterns[1].get()) == 1);
  CHECK(are_intact(client, patterns));
  check_workers(client);

  patterns.clear();
  wait_until("their files are gone", [&] { return spill_files().empty() && spilled_bytes(client) == 0; });
}

TEST_CASE_METHOD(Spilling, "inputs from another worker are not all fetched at once") {
  const weft::Client client = cluster({.nworkers = 2});
  const Patterns patterns = make_patterns(on(client, "w-0"), 50, 4 * mebibyte);
  CHECK(are_intact(on(client, "w-1"), patterns));
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "values inside nested work spill too") {
  const weft::Client client = cluster();
  SECTION("children's results") { CHECK(client.submit(hold_children, 40, 4 * mebibyte).get()); }
  SECTION("scattered data") { CHECK(client.submit(scatter_many, 40, 4 * mebibyte).get()); }
  SECTION("arguments of children that have not started") {
    CHECK(client.submit(pass_by_value, 80, 2 * mebibyte).get());
  }
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "data that a client scatters spills") {
  const weft::Client client = cluster();
  Patterns scattered;
  for (long i = 0; i < 80; ++i) scattered.push_back(client.scatter(pattern(i, 2 * mebibyte)));
  CHECK(are_intact(client, scattered));
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "a task may return the future of a spilled value") {
  const weft::Client client = cluster();
  const Patterns patterns = make_patterns(client, 30, 4 * mebibyte);
  const auto first_of = [](const Patterns& all) { return all.front(); };
  CHECK(seed_of(client.submit(first_of, Patterns{patterns[2]}).get()) == 2);
}

TEST_CASE_METHOD(Spilling, "small values share their reads and writes") {
  constexpr long count = 40'000;
  const weft::Client client = cluster();
  CHECK(client.submit(hold_children, count, 3000).get());
  const long calls = client.submit(disk::calls).get();
  CHECK(calls > 10);
  CHECK(calls < count / 8);
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "a client gathers thousands of small values from disk") {
  const weft::Client client = cluster();
  const Patterns small = make_patterns(client, 5000, 2000);
  const Patterns large = make_patterns(client, 20, 4 * mebibyte);
  long seed = 0;
  CHECK(std::ranges::all_of(client.gather(small), [&](const std::string& bytes) { return seed_of(bytes) == seed++; }));
  CHECK(client.submit(disk::calls).get() < 1000);
}

TEST_CASE_METHOD(Spilling, "resident memory falls when 200 MiB in 160 KiB values is freed") {
  const weft::Client client = cluster({.nthreads = 2, .memory_limit = GENERATE("1GiB", "0")});
  const pid_t pid = worker_pid(client, "w");
  const std::uint64_t before = resident_bytes(pid);
  Patterns patterns = make_patterns(client, 1280, 160 << 10);
  CHECK(resident_bytes(pid) > before + 190 * mebibyte);
  // The last few stay, so that the free memory is not simply the end of a heap.
  patterns.erase(patterns.begin(), patterns.end() - 8);
  CHECK_NOTHROW(wait_until("it has fallen", [&] { return resident_bytes(pid) < before + 30 * mebibyte; }));
  CHECK(spill_folders().empty());
}

TEST_CASE_METHOD(Spilling, "tasks that declare 200 MiB never overlap on a 300 MiB worker and small ones fill in") {
  const weft::Client client = cluster({.nthreads = 2, .memory_limit = "300MiB"});
  const Patterns patterns = make_patterns(client, 20, 8 * mebibyte);
  const weft::Client memory_heavy = client.with({.memory = 200 * mebibyte});
  const auto first = memory_heavy.submit(hog_until, 200 * mebibyte, tally("started"), tally("gate"));
  const auto others = memory_heavy.map(hog, {1, 2}, 200 * mebibyte);
  tally("started").await();
  CHECK(total(client.gather(client.map(inc, numbers(100, 0)))) == 5050);
  CHECK_FALSE(others[0].done());
  tally("gate").add();
  CHECK(client.gather(others) == std::vector<long>{1, 1});
  CHECK(are_intact(client, patterns));
  check_workers(client, 300 * mebibyte);
}

TEST_CASE_METHOD(Spilling, "tasks that have been seen to use much memory wait for each other without declaring it") {
  const weft::Client client = cluster({.nthreads = 3});
  CHECK(client.submit(hog, 0, 52 * mebibyte).get() == 1);
  const auto memory_heavy = client.map(hog, numbers(4, 0), 52 * mebibyte);
  CHECK(client.submit(inc, 1).get() == 2);
  CHECK(client.gather(memory_heavy) == std::vector<long>(4, 1));
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "values make way for a task that takes more than expected") {
  const weft::Client client = cluster();
  const Patterns patterns = make_patterns(client, 12, 4 * mebibyte);
  CHECK(client.submit(hog, 0, 70 * mebibyte).get() == 1);
  CHECK(are_intact(client, patterns));
  check_workers(client, 2 * limit);
}

TEST_CASE_METHOD(Spilling, "a worker whose memory is not its to spill goes on and is killed by name past its limit") {
  const weft::Client client = cluster({.nthreads = 2});
  client.submit(leak, 72 * mebibyte).get();
  CHECK(are_intact(client, make_patterns(client, 20, mebibyte)));
  check_workers(client, 2 * limit);

  const auto greedy = client.submit(hog_until, 2 * limit, tally("started"), tally("gate"));
  CHECK_THAT(error_of<weft::TaskCrashed>(greedy),
             ContainsSubstring("hog_until") && ContainsSubstring("last resort") && ContainsSubstring("--memory-limit"));
}

TEST_CASE_METHOD(Spilling, "a task that fills the worker does not keep out the one that it waits for") {
  const weft::Client client = cluster({.nthreads = 2});
  const auto waiting = client.submit(hog_until, 76 * mebibyte, tally("started"), tally("gate"));
  tally("started").await();
  client.submit([](const Tally& gate) { gate.add(); }, tally("gate")).get();
  CHECK(waiting.get() == 1);
}

TEST_CASE_METHOD(Spilling, "an input that every task reads stays in memory") {
  const weft::Client client = cluster({.nthreads = 2});
  const auto shared = client.submit([] {
    weft::Buffer<char> buffer(60 * mebibyte);
    std::fill(buffer.begin(), buffer.end(), 1);
    return buffer;
  });
  const auto look = [](long at, const weft::Buffer<char>& all) { return long{all[static_cast<std::size_t>(at)]}; };
  CHECK(total(client.gather(client.map(look, numbers(300, 0), shared))) == 300);
  CHECK(client.submit(disk::calls).get() < 60);
  check_workers(client);
}

}  // namespace
}  // namespace e2e
