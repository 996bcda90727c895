#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// The matrix product of two arrays of one type, which have equally many axes and at least two. If each chunk of it
/// needs several tasks, the result has one more axis in front, and the product is the sum over that axis.
[[nodiscard]] array::Array partial_products(const array::Array& left, const array::Array& right);

}  // namespace weft::detail::arrays
