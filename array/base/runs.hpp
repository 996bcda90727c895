#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace weft::detail::arrays {

/// A range of indices that read evenly spaced positions of an axis.
struct Run {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t first = 0;  ///< The position that the index `begin` reads.
  std::int64_t step = 1;

  [[nodiscard]] std::int64_t length() const { return end - begin; }
  [[nodiscard]] std::int64_t position(std::int64_t index) const { return first + step * (index - begin); }
  [[nodiscard]] std::int64_t last() const { return position(end - 1); }
  /// The part of the run from `from` to `to`.
  [[nodiscard]] Run part(std::int64_t from, std::int64_t to) const { return {from, to, position(from), step}; }

  auto operator<=>(const Run&) const = default;
  template <class A>
  void serialize(A& a) {
    a(begin, end, first, step);
  }
};

/// A piecewise linear map from indices to positions, as `take`, `roll` and `pad` need. No run is empty, and each begins
/// where the one before it ends.
using Runs = std::vector<Run>;

/// Appends a run unless it is empty, and joins it to the last one if they lie on one line.
void append(Runs& runs, Run run);
/// Appends a run of `count` indices. The first run begins at index 0.
void append(Runs& runs, std::int64_t count, std::int64_t first, std::int64_t step);
/// The runs that map each index `i` to `positions[i]`.
[[nodiscard]] Runs runs_of(const std::vector<std::int64_t>& positions);
/// The run that contains `index`.
[[nodiscard]] Runs::const_iterator run_at(const Runs& runs, std::int64_t index);

}  // namespace weft::detail::arrays
