#pragma once

#include "array/graph/node.hpp"
#include "array/operations/group_layout.hpp"

namespace weft::detail::arrays {

/// Describes a reduction of each group of an array.
struct GroupReduce {
  Reduction reduction;
  std::shared_ptr<const Groups> groups;
  std::vector<double> divisors{};  ///< The Finalizer's divisor for each group, or none for 1.
  bool takes_sqrt = false;
};

/// The array of type `dtype` that reduces the groups of `x`.
[[nodiscard]] array::Array reduce_by_group(const array::Array& x, GroupReduce operation, DType dtype);

}  // namespace weft::detail::arrays
