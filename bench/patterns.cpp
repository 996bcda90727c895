// The dependency patterns of Task Bench (Slaughter and others, SC 2020): each step is a row of tasks, or points, and
// each point takes some points of the previous step as its inputs.

#include <bit>
#include <numeric>

#include "bench/tasks.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr long width = 32;
constexpr double timed_task_seconds = 100e-6;
constexpr long max_timed_steps = 500;

/// Whether point `to` of this step takes point `from` of the one before.
using Pattern = bool (*)(long step, long from, long to);

bool stencil(long /*step*/, long from, long to) { return std::abs(from - to) <= 1; }

bool fft(long step, long from, long to) {
  const long stride = 1L << ((step - 1) % std::countr_zero(static_cast<unsigned long>(width)));
  return from == to || std::abs(from - to) == stride;
}

bool all_to_all(long /*step*/, long /*from*/, long /*to*/) { return true; }

// The result depends on every input and on their order, so a wrong dependency changes the final answer.
unsigned long combine(const std::vector<unsigned long>& inputs, long point, double seconds) {
  if (seconds > 0) spin(0, seconds);
  return std::accumulate(
      inputs.begin(), inputs.end(), static_cast<unsigned long>(point + 1),
      [](unsigned long hash, unsigned long input) { return (hash ^ input) * 0x9e3779b97f4a7c15 + 1; });
}
WEFT_TASK(combine);

template <class Point, class Make>
std::vector<Point> last_row(Pattern pattern, long steps, Make make) {
  std::vector<Point> row;
  for (long step = 0; step < steps; ++step) {
    const std::vector<Point> before = std::exchange(row, {});
    for (long to = 0; to < width; ++to) {
      std::vector<Point> inputs;
      for (long from = 0; from < std::ssize(before); ++from) {
        if (pattern(step, from, to)) inputs.push_back(before[from]);
      }
      row.push_back(make(inputs, to));
    }
  }
  return row;
}

template <Pattern Which>
Result measure(const Run& run) {
  bool correct = true;
  const auto time = [&](long steps, double seconds) {
    const auto submit = [&](const auto& inputs, long point) {
      return run.client.submit(combine, inputs, point, seconds);
    };
    const double start = now();
    const auto answer = run.client.gather(last_row<weft::Future<unsigned long>>(Which, steps, submit));
    const double elapsed = now() - start;
    correct &= answer == last_row<unsigned long>(
                             Which, steps, [](const auto& inputs, long point) { return combine(inputs, point, 0); });
    return elapsed;
  };
  const double seconds = time(run.size, 0);
  const long timed_steps = std::min(run.size, max_timed_steps);
  const double efficiency =
      static_cast<double>(timed_steps * width) * timed_task_seconds / slots / time(timed_steps, timed_task_seconds);
  return {run.size * width, seconds, static_cast<double>(run.size * width) / seconds,
          "tasks/s",        correct, {{"efficiency_at_100us", efficiency}}};
}

const Registration registrations[]{Workload{"stencil", 1000, measure<stencil>}, Workload{"fft", 1000, measure<fft>},
                                   Workload{"all_to_all", 1000, measure<all_to_all>}};

}  // namespace
}  // namespace bench
