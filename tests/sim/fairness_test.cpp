// Endless streams of small tasks, among which a large task must still get its turn.

#include <map>
#include <set>

#include "tests/sim/script.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

namespace sim {
namespace {

using namespace std::chrono_literals;
using namespace weft::detail::scheduler;

constexpr std::int64_t capacity = 100;
constexpr Duration longest_task = 2s;

/// Workers that have more slots than tasks, so that only the contested kind of need limits what runs.
class Contest : CoreFixture {
 public:
  explicit Contest(std::uint64_t scenario) : random_{scenario * 1'000'003} {
    for (std::size_t left = 1 + random_.below(3); left > 0; --left) {
      ResourceSet has{
          .cpus = 64, .gpus = 1, .memory = capacity, .resources = {{"r", capacity}}, .gpu_memory = capacity};
      workers_.push_back(add_worker(std::to_string(left), has));
      report(workers_.back(), [](Report& r) { r.load = WorkerLoad{1'000'000, 1'000'000}; });
    }
  }

  /// Returns how long the large task has waited, or gives up after `limit`.
  Duration run(Duration limit) {
    for (const Time end = now + random_.up_to(3s); now < end;) step();
    const Time submitted_at = now;
    const TaskId large = submit_one(capacity - static_cast<std::int64_t>(random_.below(10)), random_.one_in(2));
    while (!started_.contains(large) && now - submitted_at < limit) step();
    return now - submitted_at;
  }

 private:
  TaskId submit_one(std::int64_t amount, std::int32_t priority) {
    ResourceSet needs;
    if (kind_ == 0) needs.memory = amount;
    if (kind_ == 1) needs.resources["r"] = amount;
    if (kind_ == 2) needs.gpus = 1, needs.gpu_memory = amount;
    const Duration time = random_.up_to(longest_task);
    if (declares_durations_) needs.duration = time < 1s ? 1s : longest_task;
    const TaskId id = submit({}, policy({.priority = priority, .needs = needs}));
    queued_[id] = time;
    return id;
  }

  void step() {
    while (queued_.size() < 8) submit_one(15 + 10 * static_cast<std::int64_t>(random_.below(3)), 0);
    for (const PeerId worker : workers_) {
      for (const TaskId id : assigned_to(worker)) {
        started_.insert(id);
        ends_.emplace(now + queued_.extract(id).mapped(), std::pair{worker, id});
      }
    }
    now += 50ms;
    core.tick(now);
    run_passes();
    while (!ends_.empty() && ends_.begin()->first <= now) {
      const std::pair<PeerId, TaskId> ended = ends_.extract(ends_.begin()).mapped();
      report(ended.first, [&](Report& r) { r.results = {{.id = ended.second}}; });
      report(client, [&](Report& r) { r.releases = {ended.second}; });
    }
  }

  Random random_;
  std::size_t kind_ = random_.below(3);
  bool declares_durations_ = random_.one_in(2);
  std::vector<PeerId> workers_;
  std::map<TaskId, Duration> queued_;
  std::set<TaskId> started_;
  std::multimap<Time, std::pair<PeerId, TaskId>> ends_;
};

}  // namespace

TEST_CASE("a large task starts within a few durations of the small tasks that never stop coming") {
  constexpr Duration limit = 8 * longest_task;
  for (std::uint64_t scenario = 0; scenario < 100; ++scenario) {
    CAPTURE(scenario);
    CHECK(to_seconds(Contest{scenario}.run(limit)) < to_seconds(limit));
  }
}

}  // namespace sim
