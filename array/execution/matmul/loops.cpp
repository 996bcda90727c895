#include "array/execution/matmul/loops.hpp"

#include <algorithm>
#include <type_traits>

#include "array/execution/common/regions.hpp"

namespace weft::detail::arrays {
namespace {

/// A panel of the right matrix has this many rows and columns, and stays in the L2 cache while all left rows pass.
constexpr std::int64_t panel_rows = 64, panel_columns = 512;

template <class T>
T multiply_add(T sum, T x, T y) {
  if constexpr (std::is_same_v<T, std::uint8_t>)
    return sum | (x & y);
  else
    return sum + x * y;
}

template <class T>
void add_product(const Product& sizes, const T* left, const T* right, T* result) {
  const std::int64_t rows = sizes.rows, inner = sizes.inner, columns = sizes.columns;
  for (std::int64_t first_k = 0; first_k < inner; first_k += panel_rows) {
    const std::int64_t last_k = std::min(first_k + panel_rows, inner);
    for (std::int64_t first_j = 0; first_j < columns; first_j += panel_columns) {
      if (first_k != 0) throw_if_stop_requested();  // A batch of small matrices would spend its time asking.
      const std::int64_t width = std::min(panel_columns, columns - first_j);
      for (std::int64_t i = 0; i < rows; ++i) {
        T* const out = result + i * columns + first_j;
        for (std::int64_t k = first_k; k < last_k; ++k) {
          const T factor = left[i * inner + k];
          const T* const in = right + k * columns + first_j;
          for (std::int64_t j = 0; j < width; ++j) out[j] = multiply_add(out[j], factor, in[j]);
        }
      }
    }
  }
}

template <class T>
void multiply(const Product& product) {
  const std::int64_t size = product.rows * product.columns;
  T* const result = static_cast<T*>(product.result);
  if (!product.accumulates) std::fill_n(result, product.count * size, T{});
  for (std::int64_t i = 0; i < product.count; ++i) {
    add_product(product, static_cast<const T*>(product.left) + i * product.left_stride,
                static_cast<const T*>(product.right) + i * product.right_stride, result + i * size);
  }
}

}  // namespace

void multiply_with_loops(const Product& product) {
  switch (product.dtype) {
    case DType::boolean:
      return multiply<std::uint8_t>(product);
    case DType::int32:
      return multiply<std::uint32_t>(product);
    case DType::int64:
      return multiply<std::uint64_t>(product);
    case DType::float32:
      return multiply<float>(product);
    case DType::float64:
      return multiply<double>(product);
  }
}

}  // namespace weft::detail::arrays
