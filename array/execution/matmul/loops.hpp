#pragma once

#include "array/execution/matmul/product.hpp"

namespace weft::detail::arrays {

/// Computes the products without a library, for every type. Integers wrap around, and booleans use "or" and "and".
void multiply_with_loops(const Product& product);

}  // namespace weft::detail::arrays
