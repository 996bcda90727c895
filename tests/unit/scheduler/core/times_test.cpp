// The counts and times of functions, and which workers count as slow.

#include <queue>
#include <random>
#include <set>

#include "scheduler/core/diagnosis/slow_workers.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

using namespace std::chrono_literals;
using namespace weft::detail;
using namespace weft::detail::scheduler;

namespace {

constexpr FunctionId step{1};

struct Job {
  FunctionId function;
  double seconds;
};

/// Gives each free slot the next job until `count` have started. Returns the workers that ever counted as slow.
std::set<int> ever_slow(SlowWorkers& slow, int workers, int slots, int count,
                        const std::function<Job(int index, int worker)>& job) {
  using End = std::tuple<Time, int, FunctionId, Duration>;
  std::priority_queue<End, std::vector<End>, std::greater<>> ends;
  int started = 0;
  const auto start = [&](int worker, Time now) {
    const Job next = job(started++, worker);
    ends.emplace(now + from_seconds(next.seconds), worker, next.function, from_seconds(next.seconds));
  };
  for (int i = 0; i < workers * slots; ++i) start(1 + i / slots, Time{});
  std::set<int> found;
  while (!ends.empty()) {
    const auto [now, worker, function, time] = ends.top();
    ends.pop();
    const PeerId id{static_cast<std::uint32_t>(worker)};
    slow.add_measurement(id, function, time, 1, now);
    if (slow.slowdown(id)) found.insert(worker);
    if (started < count) start(worker, now);
  }
  return found;
}

}  // namespace

TEST_CASE_METHOD(CoreFixture, "tasks that are cancelled, dropped or left by their client count as cancelled") {
  const PeerId worker = add_worker("w");
  TaskIds ids;
  for (int i = 0; i < 10; ++i) ids.push_back(submit());
  submit({ids[5]});
  report(worker, [&](Report& r) { r.results = {{.id = ids[0]}}; });

  const FailurePtr failure = make_failure(Failure::Kind::cancelled, {});
  report(client, [&](Report& r) { r.cancels = {{ids[0], failure}, {ids[5], failure}, {ids[5], failure}}; });
  CHECK(core.counts().cancelled == 2);
  report(client, [&](Report& r) { r.releases = {ids[0], ids[5], ids[6]}; });
  CHECK(core.counts().cancelled == 3);
  report(worker, [&](Report& r) { r.task_counts = {{.function = step, .cancelled = 100}}; });
  core.remove_peer(client, {}, now);
  run_passes();

  const FunctionRecord& record = core.functions().at(step);
  CHECK(std::tuple{record.finished, record.failed, record.cancelled, record.pending} == std::tuple{1, 0, 110, 0});
  CHECK(std::tuple{record.roots_ended, record.roots_cancelled} == std::tuple{11, 10});
}

TEST_CASE_METHOD(CoreFixture, "the time of a running task is counted once, and outlives its worker") {
  const PeerId worker = add_worker("w");
  core.set_compute_time(worker, step, 7s);
  const FunctionRecord& record = core.functions().at(step);
  CHECK(std::pair{record.seconds, record.ended_seconds} == std::pair{7.0, 0.0});
  report(worker, [](Report& r) { r.task_counts = {{.function = step, .finished = 1, .compute_time = 8s}}; });
  CHECK(std::pair{record.seconds, record.ended_seconds} == std::pair{8.0, 8.0});
  core.set_compute_time(worker, step, 10s);
  core.remove_peer(worker, {}, now);
  core.set_compute_time(add_worker("w"), step, 1s);
  CHECK(std::pair{record.seconds, record.ended_seconds} == std::pair{11.0, 8.0});
}

TEST_CASE("SlowWorkers: a worker that takes longer for the same functions is found, until it recovers") {
  const int workers = GENERATE(2, 4, 200);
  std::mt19937 random{1};
  std::lognormal_distribution noise{0.0, 0.3};
  SlowWorkers slow;
  const auto job = [&](int index, int worker) {
    return Job{FunctionId{1U + index % 3}, (1 + index % 3) * noise(random) * (worker == 2 ? 3 : 1)};
  };
  CHECK(ever_slow(slow, workers, 1, 100 * workers, job) == std::set{2});
  CHECK(std::abs(slow.slowdown(PeerId{2}).value_or(0) - 3) < 1);

  ever_slow(slow, workers, 1, 30 * workers, [](int, int) { return Job{step, 1}; });
  CHECK(!slow.slowdown(PeerId{2}));
}

TEST_CASE("SlowWorkers: no worker is blamed for its tasks") {
  std::mt19937 random{2};
  std::lognormal_distribution wide{0.0, 2.0};
  SlowWorkers slow;
  SECTION("that vary widely") {
    CHECK(ever_slow(slow, 50, 2, 10'000, [&](int, int) { return Job{step, wide(random)}; }).empty());
  }
  SECTION("that are of a costlier function") {
    const auto job = [](int index, int worker) {
      return worker == 1 && index % 5 != 0 ? Job{FunctionId{2}, 10} : Job{step, 1};
    };
    CHECK(ever_slow(slow, 4, 1, 1000, job).empty());
  }
  SECTION("that are long, and that it has taken all at once") {
    const auto job = [](int index, int) { return Job{step, index < 64 ? 100.0 : 1.0}; };
    CHECK(ever_slow(slow, 2, 64, 8000, job).empty());
  }
  SECTION("that grow in the course of the run") {
    CHECK(ever_slow(slow, 8, 4, 1000, [](int index, int) { return Job{step, 1.0 + index}; }).empty());
  }
  SECTION("that follow short ones, once the others have nothing to do") {
    ever_slow(slow, 4, 1, 100, [](int, int) { return Job{step, 1}; });
    for (int i = 1; i <= 30; ++i) slow.add_measurement(PeerId{1}, step, 10s, 1, Time{25s + i * 10s});
    CHECK(!slow.slowdown(PeerId{1}));
  }
}
