// Disks that are slow, full or damaged, and the files that workers leave on them.

#include <csignal>
#include <fstream>
#include <thread>

#include "tests/e2e/memory/disk.hpp"
#include "tests/e2e/memory/fixture.hpp"

namespace e2e {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t size = 4 * mebibyte;

void flip_a_byte(const fs::path& path) {
  std::fstream file{path, std::ios::in | std::ios::out | std::ios::binary};
  const char flipped = static_cast<char>(~file.seekg(1000).peek());
  file.seekp(1000).put(flipped);
}

/// Waits at `gate` between making its children's results and reading them.
bool read_children_later(long count, const Tally& made, const Tally& gate) {
  const Patterns children = make_patterns(weft::get_client(), count, size);
  hold(made, gate);
  long seed = 0;
  return std::ranges::all_of(children, [&](const auto& child) { return seed_of(child.get()) == seed++; });
}
WEFT_TASK(read_children_later);

/// Waits at `gate` between submitting children with large arguments and running them.
bool run_children_later(long count, const Tally& made, const Tally& gate) {
  const weft::Client client = weft::get_client();
  std::vector<weft::Future<long>> children;
  children.reserve(count);
  for (long i = 0; i < count; ++i) children.push_back(client.submit(seed_of, pattern(i, size / 2)));
  hold(made, gate);
  return client.gather(children) == numbers(count, 0);
}
WEFT_TASK(run_children_later);

std::string pattern_on_full_disk(long seed) {
  disk::fill_after(0);
  return pattern(seed, size);
}
WEFT_TASK(pattern_on_full_disk);

/// Exceeds the worker's memory limit in each of its first `deaths` runs. Run n waits until `gate` counts n.
long overfill(long deaths, const Tally& started, const Tally& gate) {
  started.add();
  const long run = started.count();
  if (run > deaths) return run;
  gate.await(run);
  const std::string pile = pattern(0, Spilling::limit);
  std::this_thread::sleep_for(connect_timeout);
  return -pile.back();
}
WEFT_TASK(overfill);

TEST_CASE_METHOD(Spilling, "a value whose file is damaged is computed again") {
  const weft::Client client = cluster({.nworkers = 2});
  const Patterns patterns = on(client, "w-0").map(counted_pattern, numbers(24, 0), size, tally("runs"));
  for (const auto& each : patterns) each.wait();
  REQUIRE_FALSE(spill_files().empty());
  SECTION("changed and read by a task") {
    for (const fs::path& file : spill_files()) flip_a_byte(file);
    CHECK(are_intact(on(client, "w-0"), patterns));
    CHECK_THAT(log.text(), ContainsSubstring("checksum") && ContainsSubstring(path("scratch")));
  }
  SECTION("cut short and read by another worker") {
    for (const fs::path& file : spill_files()) fs::resize_file(file, 5000);
    CHECK(are_intact(on(client, "w-1"), patterns));
  }
  SECTION("removed with its folder and read by the client") {
    std::error_code raced;
    while (fs::remove_all(path("scratch"), raced), raced) continue;
    for (std::size_t i = 0; i < patterns.size(); ++i) CHECK(seed_of(patterns[i].get()) == static_cast<long>(i));
  }
  CHECK(tally("runs").count() > 24);
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "a parent outlives damage to its children's results and arguments") {
  const weft::Client client = cluster();
  const auto parent = GENERATE(true, false) ? client.submit(read_children_later, 24, tally("made"), tally("gate"))
                                            : client.submit(run_children_later, 48, tally("made"), tally("gate"));
  tally("made").await();
  wait_until("some are on disk", [&] { return spill_files().size() > 4; });
  for (const fs::path& file : spill_files()) flip_a_byte(file);
  tally("gate").add();
  CHECK(parent.get());
  CHECK(tally("made").count() == 1);
  CHECK_THAT(log.text(), ContainsSubstring("checksum"));
}

TEST_CASE_METHOD(Spilling, "scattered data whose file is damaged is sent again") {
  const weft::Client client = cluster();
  const auto scattered = client.scatter(pattern(0, size));
  scattered.wait();
  const Patterns others = make_patterns(client, 24, size);
  for (const fs::path& file : spill_files()) flip_a_byte(file);
  CHECK(client.submit(seed_of, scattered).get() == 0);
  CHECK(seed_of(scattered.get()) == 0);
}

TEST_CASE_METHOD(Spilling, "when the disk fills in the middle of a spill values stay readable") {
  const weft::Client client = cluster();
  client.run(disk::fill_after, 2 * size + size / 2);
  Patterns patterns = make_patterns(client, 17, size);
  log.await("No space left on device");
  CHECK_THAT(log.text(), ContainsSubstring(path("scratch")) && ContainsSubstring("--local-directory"));
  CHECK(seed_of(patterns[2].get()) == 2);
  CHECK(are_intact(client, patterns));

  SECTION("and more tasks fail with the folder and the fix") {
    const Patterns more = make_patterns(client, 40, size);
    CHECK_THAT(error_of<weft::Unschedulable>(more.back()),
               ContainsSubstring(path("scratch")) && ContainsSubstring("--local-directory"));
    CHECK(client.submit(inc, 1).get() == 2);
  }
  SECTION("and spilling goes on once there is space") {
    client.run(disk::fill_after, UINT64_MAX);
    CHECK(are_intact(client, make_patterns(client, 24, size)));
  }
  CHECK(are_intact(client, patterns));
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "a worker whose disk is full leaves its tasks to the others") {
  const weft::Client client = cluster({.nworkers = 2});
  on(client, "w-0").submit(disk::fill_after, 0).get();
  SECTION("which finish them") {
    const auto busy = on(client, "w-1").submit(hold, tally("started"), tally("gate"));
    tally("started").await();
    const Patterns patterns = client.map(pattern, numbers(40, 0), size);
    log.await("No space left on device");
    tally("gate").add();
    CHECK(are_intact(client, patterns));
  }
  SECTION("unless all are full") {
    on(client, "w-1").submit(disk::fill_after, 0).get();
    CHECK_THAT(error_of<weft::Unschedulable>(make_patterns(client, 50, size).back()), ContainsSubstring("No space"));
  }
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "results that fill three workers with full disks fail and spare the task that ran") {
  constexpr int deaths = 3;
  const weft::Client client = cluster({.nthreads = 2});
  const auto running = client.submit(overfill, deaths, tally("started"), tally("gate"));
  tally("started").await();
  const Patterns held = client.map(pattern_on_full_disk, numbers(13, 0));
  for (int life = 1; life <= deaths; ++life) {
    REQUIRE(are_intact(client, held));
    // A worker counts as full while it holds back a task that would add to its values.
    const auto one_more = client.with({.memory = limit / 2}).submit(pattern_on_full_disk, 0);
    log.await("No space left on device", life);
    reach_every_worker(client);
    tally("gate").add();
    tally("started").await(life + 1);
  }
  CHECK_THAT(error_of<weft::TaskCrashed>(client.submit(seed_of, held.front())),
             ContainsSubstring("pattern_on_full_disk") && ContainsSubstring("3 workers have died") &&
                 ContainsSubstring("it held 52 MiB of results") && ContainsSubstring("drop futures"));
  CHECK(running.get() == deaths + 1);
}

TEST_CASE_METHOD(Spilling, "a worker whose spilling takes longer than the heartbeat limit stays alive and serves") {
  const weft::Client client = cluster({.worker_ttl = "1s"});
  const Patterns early = make_patterns(client, 20, size);
  client.run(disk::hang, tally("stuck"), tally("gate"));
  const Patterns late = client.map(pattern, numbers(30, 0), size);
  tally("stuck").await();
  for (const auto end = std::chrono::steady_clock::now() + 1500ms; std::chrono::steady_clock::now() < end;) {
    CHECK(seed_of(early.front().get()) == 0);  // From disk.
    CHECK(seed_of(early.back().get()) == 19);
    CHECK(client.run(inc, 1).at("w") == 2);
    std::this_thread::sleep_for(100ms);
  }
  CHECK_FALSE(late.back().done());
  tally("gate").add();
  CHECK(are_intact(client, late));
  check_workers(client);
}

TEST_CASE_METHOD(Spilling, "workers remove their files and a dead predecessor's but never a live neighbour's") {
  {
    const weft::Client client = cluster({.nworkers = 2});
    const Patterns kept = on(client, "w-0").map(counted_pattern, numbers(20, 0), size, tally("runs"));
    for (const auto& each : kept) each.wait();
    const std::vector<fs::path> folders = spill_folders();
    REQUIRE(folders.size() == 1);
    CHECK(fs::status(folders[0]).permissions() == fs::perms::owner_all);

    Patterns doomed = make_patterns(on(client, "w-1"), 20, size);
    REQUIRE(spill_folders().size() == 2);
    const pid_t pid = worker_pid(client, "w-1");
    send_signal(pid, SIGSTOP);
    doomed.clear();
    (void)client.workers();  // The scheduler knows that they are not wanted again.
    send_signal(pid, SIGKILL);
    wait_until("only the neighbour's folder is left", [&] { return spill_folders() == folders; });
    CHECK(are_intact(on(client, "w-0"), kept));
    CHECK(tally("runs").count() == 20);
    SECTION("at a clean end") {}
    SECTION("when the last must be killed") { send_signal(worker_pid(client, "w-0"), SIGSTOP); }
  }
  CHECK(spill_folders().empty());
}

TEST_CASE_METHOD(Spilling, "a local directory that cannot be used is refused at the start") {
  write_file(path("scratch"), "a file");
  CHECK_THROWS_WITH(cluster(), ContainsSubstring("--local-directory " + path("scratch")));
  CHECK(read_file(path("scratch")) == "a file");
}

}  // namespace
}  // namespace e2e
