// Keeps four workers busy with trees, large values and flat tasks for `size` seconds, and kills one every second.
// Memory and descriptors are compared between the second fifth of the run and the last.

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <numeric>
#include <ranges>
#include <thread>

#include "bench/tasks.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr long trees = 20;
constexpr long flat_tasks = 2000;
constexpr long values = 8;
constexpr long value_length = 50'000;

std::vector<long> repeat(long number) { return std::vector<long>(value_length, number); }
WEFT_TASK(repeat);

long total(const std::vector<long>& one, const std::vector<long>& other) {
  return std::reduce(one.begin(), one.end()) + std::reduce(other.begin(), other.end());
}
WEFT_TASK(total);

bool work_once(const weft::Client& client) {
  const auto range = [](long count) { return std::views::iota(0L, count); };
  const auto sum = [&](const std::vector<weft::Future<long>>& futures) {
    const std::vector<long> numbers = client.gather(futures);
    return std::reduce(numbers.begin(), numbers.end());
  };
  const auto walks = client.map(wrapper, range(trees));
  const auto made = client.map(repeat, range(values));
  std::vector<weft::Future<long>> pairs;
  for (const long i : range(values)) pairs.push_back(client.submit(total, made[i], made[(i + 1) % values]));
  return sum(client.map(inc, range(flat_tasks))) == flat_tasks * (flat_tasks + 1) / 2 &&
         sum(walks) == trees * leaves * (trees * leaves - 1) / 2 && sum(pairs) == value_length * values * (values - 1);
}

double count_descriptors(pid_t pid) {
  std::error_code gone;
  double count = 0;
  for (std::filesystem::directory_iterator entry{"/proc/" + std::to_string(pid) + "/fd", gone};
       !gone && entry != std::filesystem::directory_iterator{}; entry.increment(gone))
    ++count;
  return count;
}

struct Series {
  std::vector<double> mebibytes;
  std::vector<double> descriptors;

  void sample(pid_t pid) {
    const auto state = process_state(pid);
    if (!state) throw weft::Error{"a process that should have survived is gone"};
    mebibytes.push_back(static_cast<double>(state->resident_bytes) / (1 << 20));
    descriptors.push_back(count_descriptors(pid));
  }

  void describe(const std::string& who, nlohmann::ordered_json& out) const {
    const auto fifth = [](const std::vector<double>& all, long which) {
      const auto first = all.begin() + std::ssize(all) * which / 5;
      return median({first, first + std::max(1L, std::ssize(all) / 5)});
    };
    out[who + "_mib"] = {fifth(mebibytes, 1), fifth(mebibytes, 4)};
    out[who + "_descriptors"] = {fifth(descriptors, 1), fifth(descriptors, 4)};
  }
};

Result soak(const Run& run) {
  Series scheduler;  // The scheduler runs in this process, with the client and the supervisor.
  Series survivor;
  // The first worker is never killed, so it shows whether a worker leaks state about peers that have died.
  std::future<void> killer = std::async(std::launch::async, [&] {
    for (long second = 0; second < run.size; ++second) {
      run.client.wait_for_workers(4, std::chrono::minutes{1});
      std::this_thread::sleep_for(std::chrono::seconds{1});
      const std::vector<weft::WorkerInfo> workers = run.client.workers();
      scheduler.sample(::getpid());
      survivor.sample(workers.front().pid);
      ::kill(workers.at(1 + second % (workers.size() - 1)).pid, SIGKILL);
    }
  });
  const double start = now();
  Result result{.rate = {}, .unit = "tasks/s", .correct = true};
  while (killer.wait_for(std::chrono::seconds{0}) != std::future_status::ready) {
    result.correct &= work_once(run.client);
    result.tasks += 2 * trees * leaves + flat_tasks + 2 * values;
  }
  killer.get();
  result.seconds = now() - start;
  result.rate = static_cast<double>(result.tasks) / result.seconds;
  scheduler.describe("scheduler", result.extra);
  survivor.describe("survivor", result.extra);
  return result;
}

const Registration registration{{"soak", 600, soak, true, [](weft::Options& options) { options.nworkers = 4; }}};

}  // namespace
}  // namespace bench
