#include "array/operations/matmul.hpp"

#include <fmt/core.h>

#include <weft/array/functions.hpp>
#include <weft/array/linalg.hpp>
#include <weft/error.hpp>

#include "array/api/promotion.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::format_shape;
using detail::arrays::inherit_matmul;
using detail::arrays::partial_products;
using detail::arrays::promoted;

namespace {

/// `x` with axes of length 1 in front, so that it has `axes` axes.
Array with_leading_axes(const Array& x, std::size_t axes) {
  return x.ndim() == axes ? x : x.slice(std::vector<Slice>(axes - x.ndim(), Slice::newaxis()));
}

void check_shapes(const Shape& left, const Shape& right, const Array& a, const Array& b) {
  const std::size_t axes = left.size();
  if (left[axes - 1] != right[axes - 2]) {
    throw Error{
        fmt::format("matmul cannot multiply the shapes {} and {}: the rows of the first have {} elements, and the "
                    "columns of the second have {}. Transpose or slice one of them.",
                    format_shape(a.shape()), format_shape(b.shape()), left[axes - 1], right[axes - 2])};
  }
  for (std::size_t axis = 0; axis + 2 < axes; ++axis) {
    if (left[axis] == right[axis] || left[axis] == 1 || right[axis] == 1) continue;
    throw Error{
        fmt::format("matmul cannot multiply the shapes {} and {}: before the last two axes, lengths must be equal or "
                    "1, and {} meets {}. Slice, transpose or add an axis to line them up.",
                    format_shape(a.shape()), format_shape(b.shape()), left[axis], right[axis])};
  }
}

/// Adds up partial products. A few are added in one fused step, and more in a reduction's tree.
Array sum_of(const Array& products) {
  const std::int64_t count = products.shape()[0];
  if (count > 4) return products.sum({0}).astype(products.dtype());
  Array sum = products.slice({0});
  for (std::int64_t i = 1; i < count; ++i) sum = sum + products.slice({i});
  return sum;
}

}  // namespace

Array matmul(const Array& a, const Array& b) {
  if (a.ndim() == 0 || b.ndim() == 0) {
    throw Error{
        fmt::format("matmul cannot multiply the shapes {} and {}, since one has no axis. Use * to scale an array.",
                    format_shape(a.shape()), format_shape(b.shape()))};
  }
  const std::size_t axes = std::max({a.ndim(), b.ndim(), std::size_t{2}});
  const DType dtype = promoted(a.dtype(), b.dtype());
  const Array left = with_leading_axes(a.astype(dtype), axes);
  const Array right = with_leading_axes((b.ndim() == 1 ? b.slice({{}, Slice::newaxis()}) : b).astype(dtype), axes);
  check_shapes(left.shape(), right.shape(), a, b);

  Array result = partial_products(left, right);
  if (result.ndim() > axes) result = sum_of(result);
  if (a.ndim() == 1 || b.ndim() == 1) {
    std::vector<Slice> slices(axes);
    if (a.ndim() == 1) slices[axes - 2] = 0;
    if (b.ndim() == 1) slices[axes - 1] = 0;
    result = result.slice(slices);
  }
  return inherit_matmul(result, a, b);
}

}  // namespace weft::array
