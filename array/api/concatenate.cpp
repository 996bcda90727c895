#include <fmt/core.h>

#include <weft/array/manipulation.hpp>
#include <weft/error.hpp>

#include "array/api/promotion.hpp"
#include "array/graph/rearranged.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::detail::arrays {
namespace {

using array::Array;

void check_not_empty(const std::vector<Array>& arrays, const char* function) {
  if (arrays.empty()) throw Error{fmt::format("{} got no arrays. Give it at least one.", function)};
}

/// The parts' own chunks along `axis`. Each other axis has the chunks of the part with the most.
Grid joined_grid(const std::vector<Array>& parts, std::size_t axis) {
  Grid grid = ArrayAccess::node(parts[0])->grid;
  std::vector<std::int64_t> bounds{0};
  for (const Array& part : parts) {
    const Grid& own = ArrayAccess::node(part)->grid;
    const std::int64_t offset = bounds.back();
    static_cast<void>(element_count({offset}));  // Refuses the length before the sum can overflow.
    for (std::int64_t chunk = 0; chunk < own[axis].count(); ++chunk) {
      if (own[axis].length(chunk) != 0) bounds.push_back(offset + own[axis].start(chunk + 1));
    }
    check_chunk_count({bounds.back()}, {bounds.size() - 1});
    for (std::size_t other = 0; other < grid.size(); ++other) {
      if (own[other].count() > grid[other].count()) grid[other] = own[other];
    }
  }
  grid[axis] = bounds.size() == 1 ? AxisChunks::whole(0) : AxisChunks{std::move(bounds)};
  return grid;
}

Array concatenated(const std::vector<Array>& parts, std::size_t axis) {
  DType dtype = parts[0].dtype();
  for (const Array& part : parts) dtype = promoted(dtype, part.dtype());
  std::vector<NodePtr> inputs;
  for (const Array& part : parts) {
    const NodePtr node = ArrayAccess::node(part.astype(dtype));
    // A loop that appends to an array builds one wide node, and not a chain.
    if (const auto* inner = node->as<Concatenation>(); inner != nullptr && inner->axis == axis)
      inputs.insert(inputs.end(), node->inputs.begin(), node->inputs.end());
    else
      inputs.push_back(node);
  }
  return joined(std::move(inputs), axis, joined_grid(parts, axis));
}

}  // namespace
}  // namespace weft::detail::arrays

namespace weft::array {

using detail::arrays::check_not_empty;
using detail::arrays::concatenated;
using detail::arrays::format_shape;
using detail::arrays::inherit_concatenated;
using detail::arrays::inherit_stacked;
using detail::arrays::normalize_axes;

Array concatenate(const std::vector<Array>& arrays, std::int64_t axis) {
  check_not_empty(arrays, "concatenate");
  const Shape& first = arrays[0].shape();
  if (first.empty()) throw Error{"arrays without axes cannot be concatenated. Use stack."};
  axis = normalize_axes({axis}, first)[0];
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    Shape shape = arrays[i].shape();
    if (shape.size() == first.size()) shape[axis] = first[axis];
    if (shape != first) {
      throw Error{fmt::format(
          "array 0 has the shape {} and array {} has {}, so they cannot be concatenated along axis {}. Give "
          "them the same axes, and equal lengths on all others.",
          format_shape(first), i, format_shape(arrays[i].shape()), axis)};
    }
  }
  return inherit_concatenated(concatenated(arrays, axis), arrays, axis);
}

Array stack(const std::vector<Array>& arrays, std::int64_t axis) {
  check_not_empty(arrays, "stack");
  const Shape& first = arrays[0].shape();
  const std::int64_t axes = std::ssize(first) + 1;
  if (axis < -axes || axis >= axes) {
    throw Error{fmt::format("arrays of shape {} cannot be stacked along axis {}. The new axis is from {} to {}.",
                            format_shape(first), axis, -axes, axes - 1)};
  }
  if (axis < 0) axis += axes;
  std::vector<Slice> with_new_axis(axis);
  with_new_axis.push_back(Slice::newaxis());
  std::vector<Array> parts;
  for (const Array& array : arrays) {
    if (array.shape() != first) {
      throw Error{fmt::format(
          "array 0 has the shape {} and array {} has {}, so they cannot be stacked. Slice or pad them to one "
          "shape, or use concatenate.",
          format_shape(first), parts.size(), format_shape(array.shape()))};
    }
    parts.push_back(array.slice(with_new_axis));
  }
  return inherit_stacked(concatenated(parts, axis), arrays, axis);
}

}  // namespace weft::array
