#pragma once

#include <weft/array/array.hpp>

namespace weft::array {

/// The matrix product, as NumPy's `a @ b`. The last two axes of an operand are a matrix, and any before them broadcast.
/// An operand with one axis is a row on the left and a column on the right, and that axis is not in the result.
[[nodiscard]] WEFT_API Array matmul(const Array& a, const Array& b);

}  // namespace weft::array
