#pragma once

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "array/base/program.hpp"

namespace weft::detail::arrays {

/// A range of the loop in which one axis of a leaf stays within one block, or within one storage chunk of a file. A
/// piecewise map may return to a block, so it has one segment for each block that it reaches. These are in the order of
/// `start`, and have no `stop`.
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

/// Calls `visit` with each run of `map` that lies in the loop's range from `start` to `stop`, cut to that range.
template <class Visit>
void for_each_run(const AxisMap& map, std::int64_t start, std::int64_t stop, Visit visit) {
  if (start >= stop) return;
  if (!map.runs) return visit(Run{start, stop, map.position(start), map.step});
  for (auto run = run_at(*map.runs, start); run != map.runs->end() && run->begin < stop; ++run)
    visit(run->part(std::max(run->begin, start), std::min(run->end, stop)));
}

/// Like `for_each_run`, but also cuts the runs wherever they enter another part of the operand's axis, such as a chunk.
/// `part_at` returns the start and length of the part that contains a position, and `visit` gets those after the run.
template <class PartAt, class Visit>
void for_each_run_in_parts(const AxisMap& map, std::int64_t start, std::int64_t stop, PartAt part_at, Visit visit) {
  for_each_run(map, start, stop, [&](const Run& run) {
    for (std::int64_t begin = run.begin, end = 0; begin < run.end; begin = end) {
      const std::int64_t position = run.position(begin);
      const auto [first, length] = part_at(position);
      const std::int64_t positions_left = run.step > 0 ? first + length - 1 - position : position - first;
      end = run.step == 0 ? run.end : std::min(run.end, begin + positions_left / std::abs(run.step) + 1);
      visit(run.part(begin, end), first, length);
    }
  });
}

/// The segments of the loop's range from `start` to `stop`, for the operand axis that `map` describes. `part_at` is as
/// above. Parts that a long step skips get no segment.
template <class PartAt>
[[nodiscard]] std::vector<Segment> segments_along(const AxisMap& map, std::int64_t start, std::int64_t stop,
                                                  PartAt part_at) {
  std::vector<Segment> segments;
  for_each_run_in_parts(map, start, stop, part_at, [&](const Run& run, std::int64_t first, std::int64_t length) {
    segments.push_back({map.runs ? 0 : run.end, first, length});
  });
  if (map.runs) {
    std::ranges::sort(segments, {}, &Segment::start);
    segments.erase(std::ranges::unique(segments, {}, &Segment::start).begin(), segments.end());
  }
  return segments;
}

/// The number of the segment of a piecewise map that contains `position`.
[[nodiscard]] inline std::size_t segment_containing(const std::vector<Segment>& segments, std::int64_t position) {
  return std::ranges::upper_bound(segments, position, {}, &Segment::start) - segments.begin() - 1;
}

/// Calls `visit` with each run of a piecewise map, cut where it leaves a segment, and with that segment's number.
template <class Visit>
void for_each_run_in_segments(const AxisMap& map, std::int64_t start, std::int64_t stop,
                              const std::vector<Segment>& segments, Visit visit) {
  std::size_t number = 0;
  const auto part_at = [&](std::int64_t position) {
    number = segment_containing(segments, position);
    return std::pair{segments[number].start, segments[number].length};
  };
  for_each_run_in_parts(map, start, stop, part_at,
                        [&](const Run& run, std::int64_t, std::int64_t) { visit(run, number); });
}

}  // namespace weft::detail::arrays
