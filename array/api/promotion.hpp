#pragma once

#include <algorithm>

#include <weft/array/dtype.hpp>

namespace weft::detail::arrays {

/// The type in which NumPy combines two arrays.
[[nodiscard]] inline array::DType promoted(array::DType x, array::DType y) {
  using array::DType;
  const auto [low, high] = std::minmax(x, y);
  return high == DType::float32 && (low == DType::int32 || low == DType::int64) ? DType::float64 : high;
}

}  // namespace weft::detail::arrays
