#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "array/base/program.hpp"

namespace weft::detail::arrays {

/// A range of the loop in which one axis of a leaf stays within one block, or within one storage chunk of a file.
struct Segment {
  /// The loop index at which the segment ends. The segment begins at the previous segment's `stop`.
  std::int64_t stop = 0;
  /// The index in the leaf at which the block starts. The block has `length` elements on this axis.
  std::int64_t start = 0;
  std::int64_t length = 0;

  template <class A>
  void serialize(A& a) {
    a(stop, start, length);
  }
};
/// The segments of each axis of a leaf.
using Segments = std::vector<std::vector<Segment>>;

/// Splits the loop's range from `start` to `stop` wherever the operand axis that `map` describes enters another part,
/// such as a chunk. `part_at` returns the start and length of the part that contains a position. Parts that a long step
/// skips get no segment.
template <class PartAt>
[[nodiscard]] std::vector<Segment> segments_along(const AxisMap& map, std::int64_t start, std::int64_t stop,
                                                  PartAt part_at) {
  std::vector<Segment> segments;
  while (start < stop) {
    const std::int64_t position = map.start + map.step * start;
    const auto [first, length] = part_at(position);
    const std::int64_t positions_left = map.step > 0 ? first + length - 1 - position : position - first;
    start = map.step == 0 ? stop : std::min(stop, start + positions_left / std::abs(map.step) + 1);
    segments.push_back({start, first, length});
  }
  return segments;
}

}  // namespace weft::detail::arrays
