#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/base/segments.hpp"
#include "array/graph/rearranged.hpp"
#include "array/metadata/inherit.hpp"
#include "array/operations/gather.hpp"

namespace weft::detail::arrays {
namespace {

/// The chunks of the taken axis, of up to `longest` elements. A selection in order follows the chunks of its source,
/// as a slice does.
AxisChunks taken_chunks(const std::vector<std::int64_t>& positions, const AxisChunks& source, std::int64_t longest) {
  const std::int64_t count = std::ssize(positions);
  const bool is_selection = count <= source.start(source.count()) &&
                            (std::ranges::is_sorted(positions) || std::ranges::is_sorted(positions, std::greater{}));
  if (!is_selection) return AxisChunks::regular(count, longest);
  std::vector<std::int64_t> bounds{0};
  for (std::int64_t i = 1; i < count; ++i) {
    if (i - bounds.back() == longest || source.chunk_at(positions[i]) != source.chunk_at(positions[i - 1]))
      bounds.push_back(i);
  }
  bounds.push_back(count);
  return AxisChunks{std::move(bounds)};
}

/// The number of elements that the largest chunk has on the axes from `first` to `last`.
double chunk_elements(const Grid& grid, std::size_t first, std::size_t last) {
  double elements = 1;
  for (std::size_t axis = first; axis < last; ++axis) elements *= static_cast<double>(grid[axis].longest());
  return elements;
}

/// Whether the runs are few, or long enough for a loop over each: one that fills vectors and cache lines, and takes
/// longer than its preparation.
bool are_runs_long(const Runs& runs, const Grid& grid, std::size_t axis) {
  if (std::ssize(runs) <= 4 * grid[axis].count()) return true;
  const double mean_length = static_cast<double>(runs.back().end) / static_cast<double>(runs.size());
  const double contiguous = mean_length * chunk_elements(grid, axis + 1, grid.size());
  return contiguous >= 8 && contiguous * chunk_elements(grid, 0, axis) >= 256;
}

/// Whether each chunk needs so few chunks of the source that its task can hold them all.
bool is_local(const AxisMap& map, const AxisChunks& chunks, const AxisChunks& source, std::int64_t longest) {
  const auto part_at = [&](std::int64_t position) { return source.part_at(position); };
  for (std::int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
    std::int64_t needed = 0;
    for (const Segment& segment : segments_along(map, chunks.start(chunk), chunks.start(chunk + 1), part_at))
      needed += segment.length;
    if (needed > 4 * longest) return false;
  }
  return true;
}

array::Array taken(const array::Array& x, const std::vector<std::int64_t>& positions, std::size_t axis) {
  const NodePtr& node = ArrayAccess::node(x);
  const AxisChunks& source = node->grid[axis];
  const std::int64_t longest = suitable_length(node->grid, axis, x.dtype());
  Grid grid = node->grid;
  grid[axis] = taken_chunks(positions, source, longest).as_provisional();
  if (element_count(shape_of(grid)) == 0) return zeros_in(std::move(grid), x.dtype());
  Runs runs = runs_of(positions);
  if (are_runs_long(runs, grid, axis) && is_local(AxisMap::along(0, runs), grid[axis], source, longest))
    return read_through(x, axis, std::move(runs), grid[axis]);
  return gathered(node, positions, axis, std::move(grid));
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using detail::arrays::format_shape;
using detail::arrays::inherit_taken;
using detail::arrays::normalize_axes;
using detail::arrays::taken;

Array Array::take(const std::vector<std::int64_t>& indices, std::int64_t axis) const {
  axis = normalize_axes({axis}, shape())[0];
  const std::int64_t length = shape()[axis];
  std::vector<std::int64_t> positions;
  positions.reserve(indices.size());
  for (const std::int64_t index : indices) {
    if (index < -length || index >= length) {
      throw Error{fmt::format(
          "the index {}, at place {} of those to take, is outside axis {} of the shape {}. Indices count from 0.",
          index, positions.size(), axis, format_shape(shape()))};
    }
    positions.push_back(index < 0 ? index + length : index);
  }
  return inherit_taken(taken(*this, positions, axis), *this, positions, axis);
}

}  // namespace weft::array
