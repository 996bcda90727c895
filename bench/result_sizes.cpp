// Workloads whose size is the bytes in each task's result. Each task makes a vector, and each reader checks its ends.

#include <algorithm>
#include <numeric>

#include "bench/tasks.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

using Words = std::vector<long>;

constexpr long shuffle_side = 300;

Words make(long value, long bytes) { return Words(std::max(1L, bytes / 8), value); }
WEFT_TASK(make);

long value_of(const Words& words) { return words.front() == words.back() ? words.front() : -1; }

Words merge(const Words& first, const Words& second) { return Words(first.size(), value_of(first) + value_of(second)); }
WEFT_TASK(merge);

Words subtree(long lo, long hi, long bytes) {
  if (hi - lo == 1) return make(lo, bytes);
  const weft::Client client = weft::get_client();
  const long mid = (lo + hi) / 2;
  const std::vector<Words> parts =
      client.gather({client.submit(subtree, lo, mid, bytes), client.submit(subtree, mid, hi, bytes)});
  return merge(parts[0], parts[1]);
}
WEFT_TASK(subtree);

Words cut(const Words& source, long bytes) { return make(value_of(source), bytes); }
WEFT_TASK(cut);

long total(const std::vector<Words>& pieces) {
  return std::transform_reduce(pieces.begin(), pieces.end(), 0L, std::plus{}, value_of);
}
WEFT_TASK(total);

// As many results as make 256 MiB, but at most 200,000.
long count_for(long bytes) { return std::clamp((1L << 28) / bytes, 2L, 200'000L); }

long sum_below(long count) { return count * (count - 1) / 2; }

template <class Work>
Result measure(const Run& run, long tasks, long expected, Work work) {
  const double start = now();
  const bool correct = work() == expected;
  const double seconds = now() - start;
  const double rate = static_cast<double>(tasks) / seconds;
  return {tasks,     seconds, rate,
          "tasks/s", correct, {{"gigabytes_per_second", rate * static_cast<double>(run.size) / 1e9}}};
}

std::vector<weft::Future<Words>> make_all(const Run& run, long count) {
  std::vector<long> values(count);
  std::iota(values.begin(), values.end(), 0);
  return run.client.map(make, values, run.size);
}

Result map_bytes(const Run& run) {
  const long count = count_for(run.size);
  std::vector<weft::Future<Words>> futures;  // As in the workload `map`, releasing them is not timed.
  return measure(run, count, sum_below(count),
                 [&] { return total(run.client.gather(futures = make_all(run, count))); });
}

Result reduce_bytes(const Run& run) {
  const long count = count_for(run.size);
  return measure(run, 2 * count - 1, sum_below(count), [&] {
    return value_of(reduce_in_pairs(make_all(run, count), [&](const auto& first, const auto& second) {
                      return run.client.submit(merge, first, second);
                    }).get());
  });
}

Result nested_bytes(const Run& run) {
  const long trees = std::max(2L, 4 * count_for(run.size) / leaves);
  return measure(run, trees * (2 * leaves - 1), sum_below(trees * leaves), [&] {
    std::vector<weft::Future<Words>> roots;
    roots.reserve(trees);
    for (long i = 0; i < trees; ++i)
      roots.push_back(run.client.submit(subtree, i * leaves, (i + 1) * leaves, run.size));
    return total(run.client.gather(roots));
  });
}

// Each source is cut into a piece for each destination, which adds up its pieces.
Result shuffle(const Run& run) {
  return measure(run, shuffle_side * (shuffle_side + 2), shuffle_side * sum_below(shuffle_side), [&] {
    std::vector<std::vector<weft::Future<Words>>> pieces(shuffle_side);
    for (const weft::Future<Words>& source : make_all(run, shuffle_side)) {
      for (auto& destination : pieces) destination.push_back(run.client.submit(cut, source, run.size));
    }
    const std::vector<weft::Future<long>> sums = run.client.map(total, pieces);
    pieces.clear();
    const std::vector<long> values = run.client.gather(sums);
    return std::accumulate(values.begin(), values.end(), 0L);
  });
}

const Registration registrations[]{Workload{"map_bytes", 2048, map_bytes}, Workload{"reduce_bytes", 2048, reduce_bytes},
                                   Workload{"nested_bytes", 2048, nested_bytes}, Workload{"shuffle", 2048, shuffle}};

}  // namespace
}  // namespace bench
