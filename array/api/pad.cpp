#include <fmt/core.h>

#include <weft/array/manipulation.hpp>
#include <weft/error.hpp>

#include "array/graph/rearranged.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::detail::arrays {
namespace {

using array::Array;
using array::PadMode;

/// Each repetition of an axis is a run in the graph and in the tasks.
constexpr std::int64_t max_repetitions = std::int64_t{1} << 20;

/// The chunks of a padded axis. Narrow padding joins the outer chunks, so that a loop of pads and slices keeps its
/// number of chunks. Wide padding gets chunks of its own, of up to `longest` elements.
AxisChunks padded_chunks(const AxisChunks& chunks, std::int64_t before, std::int64_t after, std::int64_t longest) {
  const std::int64_t end = before + chunks.start(chunks.count());
  check_chunk_count({end + after}, {(before + after) / longest});
  std::vector<std::int64_t> bounds{0};
  if (before > longest) {
    while (bounds.back() < before) bounds.push_back(std::min(bounds.back() + longest, before));
  }
  for (std::int64_t chunk = 1; chunk < chunks.count(); ++chunk) bounds.push_back(before + chunks.start(chunk));
  if (after > longest) {
    for (std::int64_t start = end; start < end + after; start += longest) bounds.push_back(start);
  }
  bounds.push_back(end + after);
  return without_empty_chunks(AxisChunks{std::move(bounds)});
}

/// Maps the padded axis to the positions of an axis of this length.
Runs padding_runs(PadMode mode, std::int64_t length, std::int64_t before, std::int64_t after) {
  Runs runs;
  if (mode == PadMode::edge || length == 1) {
    append(runs, before, 0, 0);
    append(runs, length, 0, 1);
    append(runs, after, length - 1, 0);
    return runs;
  }
  if ((before + after) / length > max_repetitions) {
    throw Error{fmt::format("pad would repeat an axis of length {} more than {} times. Pad it in several steps.",
                            length, max_repetitions)};
  }
  // One period is the axis itself, and then `back` of its elements in reverse, which begin at the position `turn`.
  const std::int64_t back = mode == PadMode::wrap ? 0 : mode == PadMode::symmetric ? length : length - 2;
  const std::int64_t turn = mode == PadMode::symmetric ? length - 1 : length - 2;
  const std::int64_t period = length + back;
  std::int64_t phase = (period - before % period) % period;
  for (std::int64_t left = before + length + after; left > 0;) {
    const bool is_forward = phase < length;
    const std::int64_t count = std::min(left, (is_forward ? length : period) - phase);
    append(runs, count, is_forward ? phase : turn - (phase - length), is_forward ? 1 : -1);
    phase = (phase + count) % period;
    left -= count;
  }
  return runs;
}

/// The 0-d array `value`, repeated in the shape that `grid` has with `length` on `axis`.
NodePtr filled(const Array& value, Grid grid, std::size_t axis, std::int64_t length) {
  grid[axis] = AxisChunks::whole(length);
  return ArrayAccess::node(make_array(ViewOf{}, value.dtype(), std::move(grid), {ArrayAccess::node(value)}));
}

Array padded_along(const Array& x, std::size_t axis, std::int64_t before, std::int64_t after,
                   const array::PadOptions& options) {
  const NodePtr& node = ArrayAccess::node(x);
  const std::int64_t length = x.shape()[axis];
  static_cast<void>(element_count({before + length + after}));
  Grid grid = node->grid;
  grid[axis] = padded_chunks(without_empty_chunks(grid[axis]), before, after, suitable_length(grid, axis, x.dtype()));
  if (options.mode == PadMode::constant) {
    const Array value = ArrayAccess::array(options.constant_values).astype(x.dtype());
    return joined({filled(value, grid, axis, before), node, filled(value, grid, axis, after)}, axis, grid);
  }
  if (length == 0) {
    throw Error{fmt::format("axis {} of the shape {} has no element to repeat. Pad it with a constant.", axis,
                            format_shape(x.shape()))};
  }
  return read_through(x, axis, padding_runs(options.mode, length, before, after), grid[axis]);
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using detail::arrays::ArrayAccess;
using detail::arrays::format_shape;
using detail::arrays::inherit_padded;
using detail::arrays::padded_along;

Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths, const PadOptions& options) {
  if (widths.size() != 1 && widths.size() != x.ndim()) {
    throw Error{fmt::format("pad got {} pairs of widths for the shape {}. Give one for each axis, or one for all.",
                            widths.size(), format_shape(x.shape()))};
  }
  if (const Shape& shape = ArrayAccess::array(options.constant_values).shape(); !shape.empty()) {
    throw Error{fmt::format("the constant around an array has the shape {}. Give a number, or an array without axes.",
                            format_shape(shape))};
  }
  for (const auto& [before, after] : widths) {
    if (std::min(before, after) < 0 || std::max(before, after) >> 60 != 0)
      throw Error{
          fmt::format("pad cannot add ({}, {}) elements. Use widths from 0 to 2^60, or a slice to remove elements.",
                      before, after)};
  }
  Array result = x;
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    const auto [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before != 0 || after != 0) result = padded_along(result, axis, before, after, options);
  }
  return inherit_padded(result, x);
}

Array pad(const Array& x, std::int64_t width, const PadOptions& options) { return pad(x, {{width, width}}, options); }

}  // namespace weft::array
