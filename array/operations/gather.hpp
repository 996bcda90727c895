#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// The elements of `input` at `positions` along `axis`, for positions that are too scattered to be fused. `grid` has
/// the input's chunks on the other axes.
[[nodiscard]] array::Array gathered(const NodePtr& input, const std::vector<std::int64_t>& positions, std::size_t axis,
                                    Grid grid);

}  // namespace weft::detail::arrays
