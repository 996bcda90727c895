#pragma once

#include "array/graph/node.hpp"

/// Nodes that only move elements. The results have no names or coordinates.
namespace weft::detail::arrays {

/// The same elements in the chunks of `grid`.
[[nodiscard]] array::Array with_grid(const array::Array& x, Grid grid);
/// The array whose axis `axis` has these chunks, and reads that axis of `x` through `runs`.
[[nodiscard]] array::Array read_through(const array::Array& x, std::size_t axis, Runs runs, AxisChunks chunks);
/// Joins parts of one type along `axis`. No chunk of `grid` may reach more than `Concatenation::max_fused_inputs`
/// parts.
[[nodiscard]] array::Array joined(std::vector<NodePtr> parts, std::size_t axis, Grid grid);
[[nodiscard]] array::Array zeros_in(Grid grid, DType dtype);

}  // namespace weft::detail::arrays
