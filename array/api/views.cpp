#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/base/segments.hpp"
#include "array/graph/node.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::AxisChunks;
using detail::arrays::AxisMap;
using detail::arrays::format_shape;
using detail::arrays::Grid;
using detail::arrays::grid_for;
using detail::arrays::identity_view;
using detail::arrays::inherit;
using detail::arrays::inherit_view;
using detail::arrays::Keep;
using detail::arrays::make_array;
using detail::arrays::normalize_axes;
using detail::arrays::Segment;
using detail::arrays::segments_along;
using detail::arrays::View;
using detail::arrays::ViewOf;

namespace {

/// The indices that a slice takes of one axis.
struct Range {
  std::int64_t start, step, count;
};

/// Resolves a slice by Python's rules: negative bounds count from the end, and bounds beyond either end are clamped.
Range range_of(std::optional<std::int64_t> start, std::optional<std::int64_t> stop, std::int64_t step,
               std::int64_t length) {
  if (step == 0) throw Error{"a slice cannot have the step 0. Leave the step out to take every element."};
  step = std::clamp(step, -length - 1, length + 1);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = lowest + length;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + length : *given, lowest, highest) : otherwise;
  };
  const std::int64_t first = bound(start, step > 0 ? lowest : highest);
  const std::int64_t last = bound(stop, step > 0 ? highest : lowest);
  const std::int64_t span = step > 0 ? last - first : first - last;
  if (span <= 0) return {0, 1, 0};
  const std::int64_t count = (span - 1) / std::abs(step) + 1;
  return {first, count == 1 ? 1 : step, count};
}

/// The chunks of an axis after slicing: one for each original chunk of which the slice takes anything.
AxisChunks sliced(const AxisChunks& axis_chunks, const AxisMap& map, std::int64_t count) {
  if (count == 0) return AxisChunks::whole(0);
  const auto chunk_at = [&](std::int64_t position) { return axis_chunks.part_at(position); };
  std::vector<std::int64_t> bounds{0};
  for (const Segment& segment : segments_along(map, 0, count, chunk_at)) bounds.push_back(segment.stop);
  return AxisChunks{std::move(bounds)};
}

}  // namespace

Array Array::slice(const std::vector<Slice>& slices) const {
  const auto named = static_cast<std::size_t>(
      std::ranges::count_if(slices, [](const Slice& slice) { return slice.kind_ != Slice::Kind::added; }));
  if (named > ndim()) {
    throw Error{
        fmt::format("{} slices are too many for the shape {}. Give one for each axis: a range of the first is "
                    "slice({{{{start, stop}}}}).",
                    named, format_shape(shape()))};
  }
  std::vector<Slice> all = slices;
  all.resize(slices.size() + ndim() - named);

  View view;
  Grid grid;
  for (const Slice& slice : all) {
    const std::size_t axis = view.size();
    if (slice.kind_ == Slice::Kind::added) {
      grid.push_back(AxisChunks::whole(1));
    } else if (const std::int64_t length = shape()[axis]; slice.kind_ == Slice::Kind::index) {
      const std::int64_t index = slice.start_.value_or(0);
      if (index < -length || index >= length)
        throw Error{
            fmt::format("the index {} is outside axis {} of the shape {}.", index, axis, format_shape(shape()))};
      view.push_back({.start = index < 0 ? index + length : index});
    } else {
      const Range range = range_of(slice.start_, slice.stop_, slice.step_, length);
      view.push_back({static_cast<std::int64_t>(grid.size()), range.start, range.step});
      grid.push_back(sliced(node_->grid[axis], view.back(), range.count));
    }
  }
  return inherit_view(make_array(ViewOf{view}, dtype(), std::move(grid), {node_}), *this, view);
}

Array Array::transpose() const {
  Shape axes = all_axes();
  std::ranges::reverse(axes);
  return transpose(axes);
}

Array Array::transpose(const Shape& axes) const {
  if (axes.size() != ndim())
    throw Error{fmt::format("the axes {} cannot reorder the shape {}. Name each axis once.", format_shape(axes),
                            format_shape(shape()))};
  View view(ndim());
  Grid grid;
  for (const std::int64_t axis : normalize_axes(axes, shape())) {
    view[axis] = {static_cast<std::int64_t>(grid.size()), 0, 1};
    grid.push_back(node_->grid[axis]);
  }
  return inherit_view(make_array(ViewOf{view}, dtype(), std::move(grid), {node_}), *this, view);
}

Array Array::rechunk(const Shape& chunks) const {
  Grid grid = grid_for(shape(), chunks, dtype());
  if (grid == node_->grid) return *this;
  return inherit(make_array(ViewOf{identity_view(shape())}, dtype(), std::move(grid), {node_}), *this, Keep::all);
}

}  // namespace weft::array
