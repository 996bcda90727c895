#pragma once

#include "array/base/shape.hpp"

namespace weft::detail::arrays {

/// The task that adds up the matrix products of pairs of blocks, on the GPU if the task has one. `factors` lists each
/// left block before its right block. The sum gets `shape`, which may have one more axis of length 1 in front.
Block multiply_blocks(const std::vector<Block>& factors, const Shape& shape);

}  // namespace weft::detail::arrays
