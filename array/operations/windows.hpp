#pragma once

#include "array/execution/window_tasks.hpp"
#include "array/graph/node.hpp"

/// The operations whose every element reduces a range of positions along an axis.
namespace weft::detail::arrays {

/// The running sums of `x` along a valid axis that is not negative.
[[nodiscard]] array::Array running_sums(const array::Array& x, std::int64_t axis);
/// Reduces the window of each position. The result is float32 if `x` is, and otherwise float64.
[[nodiscard]] array::Array reduce_windows(const array::Array& x, const Window& window);

}  // namespace weft::detail::arrays
