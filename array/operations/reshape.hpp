#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// The elements of `x` in another shape of the same size, in chunks of about the same size.
[[nodiscard]] array::Array reshaped(const array::Array& x, const Shape& shape);

}  // namespace weft::detail::arrays
