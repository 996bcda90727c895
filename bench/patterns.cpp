// weft's side of the graphs in task_bench.hpp.

#include "bench/task_bench.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

constexpr long usual_width = 32;
constexpr double timed_task_seconds = 100e-6;
constexpr long max_timed_steps = 500;

std::uint64_t point_task(const Row& inputs, long point, long rounds) { return compute_point(inputs, point, rounds); }
WEFT_TASK(point_task);

Pattern pattern_for(std::string_view name, long width) {
  const std::optional<Pattern> pattern = Pattern::named(name, width);
  return pattern ? *pattern : throw weft::Error{"the size is the width, a power of two from 2 to 1024."};
}

Row compute(const weft::Client& client, const Pattern& pattern, long steps, long rounds) {
  const auto submit = [&](const auto& inputs, long point) { return client.submit(point_task, inputs, point, rounds); };
  return client.gather(last_row<weft::Future<std::uint64_t>>(pattern, steps, submit));
}

// The size is the number of steps.
Result throughput(const Run& run) {
  const Pattern pattern = pattern_for(run.workload, usual_width);
  bool correct = true;
  const auto time = [&](long steps, long rounds) {
    const double start = now();
    const Row answer = compute(run.client, pattern, steps, rounds);
    const double elapsed = now() - start;
    correct &= answer == serial_answer(pattern, steps);
    return elapsed;
  };
  const double seconds = time(run.size, 0);
  const long timed_steps = std::min(run.size, max_timed_steps);
  const double efficiency = static_cast<double>(timed_steps * usual_width) * timed_task_seconds / slots /
                            time(timed_steps, std::lround(timed_task_seconds / seconds_per_round()));
  return {run.size * usual_width,
          seconds,
          static_cast<double>(run.size * usual_width) / seconds,
          "tasks/s",
          correct,
          {{"efficiency_at_100us", efficiency}}};
}

// The size is the width.
Result granularity(const Run& run) {
  const Pattern pattern = pattern_for(run.workload.substr(0, run.workload.rfind('_')), run.size);
  const double start = now();
  const Granularity found = measure_granularity(
      pattern, [&](long steps, long rounds) { return compute(run.client, pattern, steps, rounds); });
  return {0, now() - start, found.microseconds, "us", found.correct};
}

const Registration registrations[]{
    Workload{"stencil", 1000, throughput},          Workload{"fft", 1000, throughput},
    Workload{"all_to_all", 1000, throughput},       Workload{"stencil_metg", usual_width, granularity},
    Workload{"fft_metg", usual_width, granularity}, Workload{"all_to_all_metg", usual_width, granularity}};

}  // namespace
}  // namespace bench
