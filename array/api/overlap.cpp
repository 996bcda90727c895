#include <fmt/core.h>

#include <weft/array/manipulation.hpp>
#include <weft/error.hpp>

#include "array/graph/rearranged.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::detail::arrays {
namespace {

using array::Boundary;
using array::PadMode;

PadMode pad_mode_of(Boundary boundary) {
  switch (boundary) {
    case Boundary::reflect:
      return PadMode::symmetric;
    case Boundary::periodic:
      return PadMode::wrap;
    case Boundary::nearest:
      return PadMode::edge;
    default:
      return PadMode::constant;
  }
}

/// An option that has one value for every axis, or one for each, as a list with one for each.
template <class T>
std::vector<T> for_each_axis(const std::vector<T>& values, const Shape& shape, const char* name) {
  if (values.size() == shape.size()) return values;
  if (values.size() == 1) return std::vector<T>(shape.size(), values[0]);
  throw Error{
      fmt::format("the {} of map_overlap has {} values for the shape {}. Give one for each axis, or one for all.", name,
                  values.size(), format_shape(shape))};
}

/// How the chunks of one axis get their margins, and lose them again.
struct Margins {
  Runs grow{};                          ///< Maps the chunks with their margins to the padded axis.
  Runs trim{};                          ///< Maps the axis to the chunks with their margins.
  std::vector<std::int64_t> bounds{0};  ///< Those of the chunks with their margins.
  std::vector<std::int64_t> starts{};   ///< The index on the axis at which each margin begins.
};

Margins margins_of(const AxisChunks& chunks, std::int64_t depth, std::int64_t padding) {
  const std::int64_t length = chunks.start(chunks.count());
  Margins margins;
  for (std::int64_t chunk = 0; chunk < chunks.count(); ++chunk) {
    const std::int64_t start = std::max(chunks.start(chunk) - depth, -padding);
    const std::int64_t stop = std::min(chunks.start(chunk + 1) + depth, length + padding);
    append(margins.grow, stop - start, start + padding, 1);
    append(margins.trim, chunks.length(chunk), margins.bounds.back() + chunks.start(chunk) - start, 1);
    margins.bounds.push_back(element_count({margins.bounds.back() + stop - start}));
    margins.starts.push_back(start);
  }
  return margins;
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using detail::arrays::AxisChunks;
using detail::arrays::BlockTask;
using detail::arrays::for_each_axis;
using detail::arrays::format_shape;
using detail::arrays::Grid;
using detail::arrays::inherit;
using detail::arrays::Keep;
using detail::arrays::Margins;
using detail::arrays::margins_of;
using detail::arrays::pad_mode_of;
using detail::arrays::read_through;
using detail::arrays::Runs;
using detail::arrays::with_grid;
using detail::arrays::without_empty_chunks;
using detail::arrays::zeros_in;

// Growing and trimming the chunks are both views, so they fuse with the steps before and after the user's task.
Array Array::overlapped(const OverlapOptions& options, BlockTask task) const {
  const std::vector<std::int64_t> depths = for_each_axis(options.depth, shape(), "depth");
  const std::vector<Boundary> boundaries = for_each_axis(options.boundary, shape(), "boundary");
  if (std::ranges::any_of(depths, [](std::int64_t depth) { return depth < 0 || depth >> 60 != 0; }))
    throw Error{
        fmt::format("map_overlap cannot have the depth {}. Use depths from 0 to 2^60.", format_shape(options.depth))};
  const Grid grid = without_empty_chunks(node_->grid);
  if (size() == 0) return inherit(zeros_in(grid, options.dtype.value_or(dtype())), *this, Keep::none);

  Array grown = with_grid(*this, grid);
  std::vector<Runs> trims(ndim());
  std::vector<std::vector<std::int64_t>> starts;
  for (std::size_t axis = 0; axis < ndim(); ++axis) {
    const std::int64_t padding = boundaries[axis] == Boundary::none ? 0 : depths[axis];
    Margins margins = margins_of(grid[axis], depths[axis], padding);
    starts.push_back(std::move(margins.starts));
    if (depths[axis] == 0) continue;
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(ndim());
    widths[axis] = {padding, padding};
    grown = pad(grown, widths, {pad_mode_of(boundaries[axis]), options.constant_value});
    grown = read_through(grown, axis, std::move(margins.grow), AxisChunks{std::move(margins.bounds)});
    trims[axis] = std::move(margins.trim);
  }

  Array result = mapped({grown}, {.dtype = options.dtype},
                        [task = std::move(task), starts = std::move(starts), whole = shape()](
                            const Client& client, const std::vector<Future<Block>>& blocks, BlockInfo info) {
                          info.shape = whole;
                          for (std::size_t axis = 0; axis < whole.size(); ++axis)
                            info.start[axis] = starts[axis][info.chunk_location[axis]];
                          return task(client, blocks, info);
                        });
  for (std::size_t axis = 0; axis < ndim(); ++axis) {
    if (depths[axis] != 0) result = read_through(result, axis, std::move(trims[axis]), grid[axis]);
  }
  return inherit(result, *this, Keep::none);
}

}  // namespace weft::array
