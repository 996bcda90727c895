#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/timing.hpp"

/// The dependency patterns of Task Bench (Slaughter and others, SC 2020), and its measure of overhead. weft and its
/// peers share this header. Each step is a row of tasks, or points, and each point takes some points of the previous
/// step as its inputs.
namespace bench {

using Row = std::vector<std::uint64_t>;

class Pattern {
 public:
  /// Returns nothing unless the name is stencil, fft or all_to_all, and the width is a power of two from 2 to 1,024.
  static std::optional<Pattern> named(std::string_view name, long width) {
    if (name != "stencil" && name != "fft" && name != "all_to_all") return std::nullopt;
    if (width < 2 || width > 1024 || !std::has_single_bit(static_cast<unsigned long>(width))) return std::nullopt;
    Pattern pattern;
    for (long stride = 1; stride < (name == "fft" ? width : 2); stride *= 2) {
      auto& row = pattern.inputs_.emplace_back(width);
      for (long to = 0; to < width; ++to) {
        for (long from = 0; from < width; ++from) {
          if (name == "all_to_all" || from == to || std::abs(from - to) == stride) row[to].push_back(from);
        }
      }
    }
    return pattern;
  }

  [[nodiscard]] long width() const { return std::ssize(inputs_.front()); }
  /// After this many steps, the inputs repeat.
  [[nodiscard]] long period() const { return std::ssize(inputs_); }
  /// The points of the previous step that this point takes, in ascending order. The first step takes none.
  [[nodiscard]] std::span<const long> inputs(long step, long point) const {
    return step == 0 ? std::span<const long>{} : inputs_[(step - 1) % period()][point];
  }

 private:
  std::vector<std::vector<std::vector<long>>> inputs_;  // For each step of a period, and each point.
};

/// One task. It takes time in proportion to `rounds`. The result depends on every input and on their order, so a wrong
/// dependency changes the final answer.
inline std::uint64_t compute_point(std::span<const std::uint64_t> inputs, long point, long rounds) {
  auto hash = static_cast<std::uint64_t>(point + 1);
  for (const std::uint64_t input : inputs) hash = (hash ^ input) * 0x9e3779b97f4a7c15 + 1;
  std::uint64_t work = hash;
  for (long i = 0; i < rounds; ++i) {
    work = work * 6364136223846793005 + 1;
    asm volatile("" : "+r"(work));
  }
  return hash;
}

/// Makes each point from its inputs, step by step, and returns the last row.
template <class Point, class Make>
std::vector<Point> last_row(const Pattern& pattern, long steps, Make make) {
  std::vector<Point> row;
  std::vector<Point> inputs;
  for (long step = 0; step < steps; ++step) {
    const std::vector<Point> before = std::exchange(row, {});
    for (long point = 0; point < pattern.width(); ++point) {
      inputs.clear();
      for (const long from : pattern.inputs(step, point)) inputs.push_back(before[from]);
      row.push_back(make(inputs, point));
    }
  }
  return row;
}

inline Row serial_answer(const Pattern& pattern, long steps) {
  return last_row<std::uint64_t>(pattern, steps,
                                 [](const Row& inputs, long point) { return compute_point(inputs, point, 0); });
}

/// The best of several tries.
inline double seconds_per_round() {
  constexpr long rounds = 2'000'000;
  double best = 1;
  for (int i = 0; i < 10; ++i) {
    const double start = now();
    compute_point({}, 0, rounds);
    best = std::min(best, (now() - start) / rounds);
  }
  return best;
}

/// The minimum effective task granularity: the shortest task with which a graph keeps two cores half busy.
struct Granularity {
  std::optional<double> microseconds;  ///< Nothing if tasks of 16 ms are too short.
  bool correct = true;
};

/// `run(steps, rounds)` computes the graph and returns its last row. Where several processes call this together,
/// `agree` gives each of them the first one's figure.
inline Granularity measure_granularity(const Pattern& pattern, const std::function<Row(long, long)>& run,
                                       const std::function<double(double)>& agree = std::identity{}) {
  constexpr double cores = 2;
  const double per_round = agree(seconds_per_round());
  Granularity found;
  const auto is_efficient = [&](double seconds) {
    // About 4,000 tasks, or fewer if those would take more than a second.
    const long steps = std::max(8L, std::min(4000L, std::lround(1 / seconds)) / pattern.width());
    const Row expected = serial_answer(pattern, steps);
    std::vector<double> times(5);
    for (double& time : times) {
      const double start = now();
      const Row answer = run(steps, std::lround(seconds / per_round));
      time = now() - start;
      found.correct &= answer == expected;
    }
    return seconds * static_cast<double>(steps * pattern.width()) / cores / agree(median(times)) >= 0.5;
  };
  double low = 0;
  double high = 1e-6 / 16;
  while (!is_efficient(high)) {
    if (high > 16e-3) return found;
    low = std::exchange(high, 4 * high);
  }
  for (int halving = 0; halving < 5 && low != 0; ++halving) {
    const double middle = std::sqrt(low * high);
    (is_efficient(middle) ? high : low) = middle;
  }
  found.microseconds = high * 1e6;
  return found;
}

}  // namespace bench
