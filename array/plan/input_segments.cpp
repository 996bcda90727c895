#include "array/plan/input_segments.hpp"

#include <algorithm>
#include <utility>

namespace weft::detail::arrays {
namespace {

/// The start and stop of `box` on the loop axis that `map` follows. A fixed index counts as a range of length 1.
std::pair<std::int64_t, std::int64_t> loop_range(const AxisMap& map, const Box& box) {
  if (map.axis == AxisMap::none) return {0, 1};
  return {box.start[map.axis], box.start[map.axis] + box.shape[map.axis]};
}

/// Shrinks each segment of a piecewise map to the range from the lowest to the highest position that is read of it.
void trim_piecewise(std::vector<Segment>& segments, const AxisMap& map, const Box& box) {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  ranges.reserve(segments.size());
  for (const Segment& segment : segments) ranges.emplace_back(segment.start + segment.length, segment.start);
  const auto [start, stop] = loop_range(map, box);
  for_each_run_in_segments(map, start, stop, segments, [&](const Run& run, std::size_t number) {
    auto& [low, high] = ranges[number];
    low = std::min({low, run.first, run.last()});
    high = std::max({high, run.first, run.last()});
  });
  for (std::size_t i = 0; i < segments.size(); ++i)
    segments[i] = {.start = ranges[i].first, .length = ranges[i].second - ranges[i].first + 1};
}

}  // namespace

std::vector<Segment> storage_chunk_segments(const Leaf& leaf, std::size_t axis, const SourceInfo& file,
                                            std::int64_t start, std::int64_t stop) {
  return segments_along(leaf.view[axis], start, stop,
                        [&](std::int64_t position) { return file.storage_chunk_at(axis, position); });
}

Segments trim_segments(Segments segments, const View& view, const Box& box) {
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    const AxisMap& map = view[axis];
    if (map.runs) {
      trim_piecewise(segments[axis], map, box);
      continue;
    }
    std::int64_t start = loop_range(map, box).first;
    for (Segment& segment : segments[axis]) {
      segment.start = map.start + map.step * (map.step > 0 ? start : segment.stop - 1);
      segment.length = std::abs(map.step) * (segment.stop - 1 - start) + 1;
      start = segment.stop;
    }
  }
  return segments;
}

Segments widen_segments(Segments needed, const Segments& whole) {
  for (std::size_t axis = 0; axis < needed.size(); ++axis) {
    for (std::size_t i = 0; i < needed[axis].size(); ++i) {
      if (needed[axis][i].length > whole[axis][i].length / 3 * 2) needed[axis][i] = whole[axis][i];
    }
  }
  return needed;
}

Segments block_segments(const Box& block, const View& view, const Box& box) {
  Segments segments;
  for (std::size_t axis = 0; axis < view.size(); ++axis)
    segments.push_back({{loop_range(view[axis], box).second, block.start[axis], block.shape[axis]}});
  return segments;
}

Segments file_segments(const Leaf& leaf, const SourceInfo& file, const Box& box) {
  Segments segments;
  for (std::size_t axis = 0; axis < leaf.view.size(); ++axis) {
    const auto [start, stop] = loop_range(leaf.view[axis], box);
    segments.push_back(storage_chunk_segments(leaf, axis, file, start, stop));
  }
  return trim_segments(std::move(segments), leaf.view, box);
}

Shape segment_counts(const Segments& segments) {
  Shape counts;
  for (const std::vector<Segment>& on_axis : segments) counts.push_back(std::ssize(on_axis));
  return counts;
}

Shape chunk_of_segments(const Grid& grid, const Segments& segments, const Shape& index) {
  Shape chunk;
  for (std::size_t axis = 0; axis < grid.size(); ++axis)
    chunk.push_back(grid[axis].chunk_at(segments[axis][index[axis]].start));
  return chunk;
}

std::int64_t segment_volume(const Segments& segments) {
  std::int64_t volume = 1;
  for (const std::vector<Segment>& map : segments) {
    std::int64_t length = 0;
    for (const Segment& segment : map) length += segment.length;
    volume *= length;
  }
  return volume;
}

Segments chunk_segments(const Grid& grid, const View& view, const Box& box) {
  Segments segments;
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    const auto [start, stop] = loop_range(view[axis], box);
    segments.push_back(
        segments_along(view[axis], start, stop, [&](std::int64_t position) { return grid[axis].part_at(position); }));
  }
  return segments;
}

}  // namespace weft::detail::arrays
