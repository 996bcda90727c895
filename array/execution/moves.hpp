#pragma once

#include "array/base/shape.hpp"

/// The task functions that move elements in ways that a fused program cannot. Checkpoints store the names under which
/// these are registered, so the names must not change.
namespace weft::detail::arrays {

/// Joins the blocks along `axis`, and takes `positions` of that axis.
Block gather_blocks(const std::vector<Block>& blocks, std::size_t axis, const std::vector<std::int64_t>& positions);
/// Gives the elements another shape of the same size. They are not copied, and stay on a GPU if they are there.
Block reshape_block(const Block& block, const Shape& shape);

}  // namespace weft::detail::arrays
