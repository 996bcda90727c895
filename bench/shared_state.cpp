// The workloads of an actor and of a lock.

#include <fcntl.h>
#include <unistd.h>

#include <mutex>
#include <numeric>
#include <system_error>

#include "bench/temporary_folder.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"
#include "common/os/file_descriptor.hpp"

namespace bench {
namespace {

constexpr long warm_up_operations = 200;

struct Counter {
  long total = 0;

  long add(long amount) { return total += amount; }
};
WEFT_TASK(Counter::add);

// Returns an actor that has taken calls, and still counts zero.
weft::Actor<Counter> warm_counter(const weft::Client& client) {
  weft::Actor<Counter> counter = client.actor<Counter>();
  for (long i = 0; i < warm_up_operations; ++i) counter.call(&Counter::add, 0).get();
  return counter;
}

Result actor_latency(const Run& run) {
  const weft::Actor<Counter> counter = warm_counter(run.client);
  return time_round_trips(run, [&](long) { return counter.call(&Counter::add, 1).get(); });
}

Result actor_pipeline(const Run& run) {
  const weft::Actor<Counter> counter = warm_counter(run.client);
  std::vector<weft::Future<long>> calls(run.size);
  const double start = now();
  for (weft::Future<long>& call : calls) call = counter.call(&Counter::add, 1);
  const std::vector<long> totals = run.client.gather(calls);
  const double seconds = now() - start;
  run.monitor.stop();  // Memory peaks here, while every future is held.

  std::vector<long> expected(run.size);
  std::iota(expected.begin(), expected.end(), 1);
  return {run.size, seconds, static_cast<double>(run.size) / seconds, "calls/s", totals == expected};
}

/// A number in a file. Two processes that increment it at the same time lose one of their increments.
class FileCounter {
 public:
  explicit FileCounter(const std::string& path) : file_{::open(path.c_str(), O_RDWR | O_CREAT, 0600)} {
    check(file_.get());
  }

  /// Returns the number as it was before. An empty file counts as zero.
  [[nodiscard]] long increment() const {
    long before = 0;
    check(::pread(file_.get(), &before, sizeof before, 0));
    const long after = before + 1;
    check(::pwrite(file_.get(), &after, sizeof after, 0));
    return before;
  }

 private:
  static void check(long status) {
    if (status < 0) throw std::system_error{errno, std::generic_category(), "cannot use the counter's file"};
  }

  weft::detail::FileDescriptor file_;
};

std::vector<long> take_numbers(const weft::Lock& lock, const std::string& path, long count) {
  const FileCounter counter{path};
  std::vector<long> numbers(count);
  for (long& number : numbers) {
    const std::lock_guard guard{lock};
    number = counter.increment();
  }
  return numbers;
}
WEFT_TASK(take_numbers);

// Returns the numbers that each worker has taken.
std::vector<std::vector<long>> contend(const weft::Client& client, const std::string& path, long count) {
  const weft::Lock lock{client, "counter"};
  std::vector<weft::Future<std::vector<long>>> tasks;
  for (const weft::WorkerInfo& worker : client.workers())
    tasks.push_back(client.with({.workers = {worker.name}}).submit(take_numbers, lock, path, count));
  return client.gather(tasks);
}

Result contended_lock(const Run& run) {
  const TemporaryFolder folder;
  contend(run.client, folder.path + "/warm-up", warm_up_operations / slots);
  const double start = now();
  const std::vector<std::vector<long>> taken = contend(run.client, folder.path + "/counter", run.size);
  const double seconds = now() - start;

  std::vector<std::pair<long, std::size_t>> holds;  // The number that each took, and its task.
  for (std::size_t task = 0; task < taken.size(); ++task) {
    for (const long number : taken[task]) holds.emplace_back(number, task);
  }
  std::ranges::sort(holds);
  const long count = std::ssize(holds);
  Result result{count, seconds, static_cast<double>(count) / seconds, "holds/s", count >= slots * run.size};
  long handovers = 0;
  for (long i = 0; i < count; ++i) {
    result.correct &= holds[i].first == i;
    handovers += i > 0 && holds[i].second != holds[i - 1].second;
  }
  result.extra["handover_share"] = static_cast<double>(handovers) / static_cast<double>(count);
  return result;
}

const Registration registrations[]{
    Workload{"actor_latency", 2'000, actor_latency},
    Workload{"actor_pipeline", 10'000, actor_pipeline},
    Workload{"lock", 2'000, contended_lock},
};

}  // namespace
}  // namespace bench
