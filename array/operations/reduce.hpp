#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// Describes a reduction of an array over some of its axes.
struct Reduce {
  Reduction reduction;
  Shape axes;
  bool keepdims;
  /// Each result is divided by `divisor`, and then its square root is taken if `takes_sqrt`.
  double divisor = 1;
  bool takes_sqrt = false;
};

/// The array of type `dtype` that reduces `x`. Throws Error for an axis that `x` lacks.
[[nodiscard]] array::Array reduce(const array::Array& x, Reduce operation, DType dtype);

}  // namespace weft::detail::arrays
