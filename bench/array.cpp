#include <cmath>
#include <numbers>

#include <weft/array.hpp>

#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

namespace wa = weft::array;

long finished_tasks(const weft::Client& client) {
  return nlohmann::json::parse(client.scheduler_info()).at("tasks").at("finished").get<long>();
}

Result array(const Run& run) {
  const long n = run.size;
  if (n % 10 != 0) throw weft::Error{"--size must be a multiple of 10 for array"};
  const long tasks_before = finished_tasks(run.client);

  const double start = now();
  const wa::Array x = wa::random({n, n, 10}, {n / 10, n / 10, 5}, 1);
  const wa::Array y = wa::random({n, n, 10}, {n / 10, n / 10, 5}, 2);
  const wa::Block z = (arcsin(x) + arccos(y)).sum({1, 2}).compute(run.client);
  const double seconds = now() - start;

  const auto side = static_cast<double>(n);
  double mean = 0, variance = 0;
  for (const double row : z.values<double>()) mean += row / side;
  for (const double row : z.values<double>()) variance += (row - mean) * (row - mean) / side;
  const bool correct = z.shape() == wa::Shape{n} && std::abs(mean - 5 * std::numbers::pi * side) < 10 &&
                       std::abs(std::sqrt(variance / (2.832 * side)) - 1) < 5 / std::sqrt(side);
  return {finished_tasks(run.client) - tasks_before, seconds, 10 * side * side / seconds, "elements/s", correct};
}

Result array_stencil(const Run& run) {
  constexpr long side = 1000, chunk = 250;
  const long steps = run.size;
  if (2 * steps >= side) throw weft::Error{"--size must be under 500 for array_stencil"};
  const long tasks_before = finished_tasks(run.client);

  const double start = now();
  const wa::Array line = wa::arange(side, {chunk}) * 1.0;
  wa::Array u = line.slice({{}, wa::Slice::newaxis()}) + 2 * line;
  for (long step = 0; step < steps; ++step) {
    u = 0.25 * (u.slice({{2, {}}, {1, -1}}) + u.slice({{{}, -2}, {1, -1}}) + u.slice({{1, -1}, {2, {}}}) +
                u.slice({{1, -1}, {{}, -2}}));
  }
  const auto mean = u.mean().compute(run.client).item<double>();
  const double seconds = now() - start;
  return {finished_tasks(run.client) - tasks_before, seconds, static_cast<double>(steps) / seconds, "steps/s",
          mean == 1.5 * (side - 1)};
}

const Registration registrations[]{Workload{"array", 5'000, array}, Workload{"array_stencil", 200, array_stencil}};

}  // namespace
}  // namespace bench
