#pragma once

#include <cstdint>

#include <weft/array/dtype.hpp>

namespace weft::detail::arrays {

/// A batch of matrix products. All matrices are contiguous and in C order, and no length is 0.
struct Product {
  array::DType dtype{};
  std::int64_t rows = 0;     ///< Those of `left` and `result`.
  std::int64_t inner = 0;    ///< The columns of `left`, and the rows of `right`.
  std::int64_t columns = 0;  ///< Those of `right` and `result`.
  const void* left = nullptr;
  const void* right = nullptr;
  void* result = nullptr;
  bool accumulates = false;  ///< Whether the products are added to `result`. If not, it need not be initialized.

  std::int64_t count = 1;
  /// The elements from one matrix of an operand to the next, or 0 if all products use the same one.
  std::int64_t left_stride = 0;
  std::int64_t right_stride = 0;

  /// Whether the lengths fit the `int` that BLAS libraries take.
  [[nodiscard]] bool has_int_lengths() const { return (rows | inner | columns | count) >> 31 == 0; }
};

}  // namespace weft::detail::arrays
