#include <fmt/core.h>

#include <numeric>

#include <weft/error.hpp>

#include "array/metadata/inherit.hpp"
#include "array/operations/reduce.hpp"

namespace weft::array {

using detail::arrays::format_shape;
using detail::arrays::inherit_reduced;
using detail::arrays::Keep;
using detail::arrays::normalize_axes;
using detail::arrays::Reduce;
using detail::arrays::Reduction;
using detail::arrays::repeated;

namespace {

bool is_float(const Array& x) { return x.dtype() >= DType::float32; }

DType real_type(const Array& x) { return is_float(x) ? x.dtype() : DType::float64; }

/// The number of input elements that go into each element of a reduction's result.
double reduced_count(const Array& x, const Shape& axes) {
  double count = 1;
  for (const std::int64_t axis : normalize_axes(axes, x.shape())) count *= static_cast<double>(x.shape()[axis]);
  return count;
}

Array reduce(const Array& x, const Reduce& operation, DType dtype, Keep keep = Keep::none) {
  return inherit_reduced(detail::arrays::reduce(x, operation, dtype), x, operation.axes, keep);
}

void expect_elements(const char* name, const Array& x, const Shape& axes) {
  if (reduced_count(x, axes) != 0) return;
  throw Error{
      fmt::format("{} has no value over the axes {} of the shape {}, which hold no elements. Check size() first.", name,
                  format_shape(axes), format_shape(x.shape()))};
}

Array min_or_max(const char* name, Reduction reduction, const Array& x, const Shape& axes, ReduceOptions options) {
  expect_elements(name, x, axes);
  return reduce(x, {reduction, axes, options.keepdims}, x.dtype(), Keep::units);
}

Array argmin_over(const Array& x, const Shape& axes, ReduceOptions options) {
  expect_elements("argmin", x, axes);
  return reduce(x, {is_float(x) ? Reduction::argmin : Reduction::integer_argmin, axes, options.keepdims}, DType::int64);
}

Array argmax_over(const Array& x, const Shape& axes, ReduceOptions options) {
  expect_elements("argmax", x, axes);
  return reduce(x, {is_float(x) ? Reduction::argmax : Reduction::integer_argmax, axes, options.keepdims}, DType::int64);
}

Array variance(const Array& x, const Shape& axes, ReduceOptions options, bool takes_sqrt) {
  const double count = reduced_count(x, axes);
  const double divisor = count == 0 ? 0 : std::max(0.0, count - options.ddof);
  return reduce(x, {Reduction::moments, axes, options.keepdims, divisor, takes_sqrt}, real_type(x));
}

Array nan_variance(const Array& x, const Shape& axes, ReduceOptions options, bool takes_sqrt) {
  if (!is_float(x)) return variance(x, axes, options, takes_sqrt);
  return reduce(x, {Reduction::nan_moments, axes, options.keepdims, static_cast<double>(options.ddof), takes_sqrt},
                x.dtype());
}

}  // namespace

Shape Array::all_axes() const {
  Shape axes = repeated(ndim(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Array Array::sum(const Shape& axes, ReduceOptions options) const {
  return is_float(*this) ? reduce(*this, {Reduction::sum, axes, options.keepdims}, dtype())
                         : reduce(*this, {Reduction::integer_sum, axes, options.keepdims}, DType::int64);
}

Array Array::mean(const Shape& axes, ReduceOptions options) const {
  return reduce(*this, {Reduction::sum, axes, options.keepdims, reduced_count(*this, axes)}, real_type(*this),
                Keep::units);
}

Array Array::min(const Shape& axes, ReduceOptions options) const {
  return min_or_max("min", is_float(*this) ? Reduction::minimum : Reduction::integer_minimum, *this, axes, options);
}

Array Array::max(const Shape& axes, ReduceOptions options) const {
  return min_or_max("max", is_float(*this) ? Reduction::maximum : Reduction::integer_maximum, *this, axes, options);
}

Array Array::var(const Shape& axes, ReduceOptions options) const { return variance(*this, axes, options, false); }

Array Array::std(const Shape& axes, ReduceOptions options) const { return variance(*this, axes, options, true); }

Array Array::any(const Shape& axes, ReduceOptions options) const {
  return reduce(astype(DType::boolean), {Reduction::integer_sum, axes, options.keepdims}, DType::boolean);
}

Array Array::all(const Shape& axes, ReduceOptions options) const {
  return reduce(astype(DType::boolean), {Reduction::integer_minimum, axes, options.keepdims}, DType::boolean);
}

Array Array::nansum(const Shape& axes, ReduceOptions options) const {
  return is_float(*this) ? reduce(*this, {Reduction::nan_sum, axes, options.keepdims}, dtype()) : sum(axes, options);
}

Array Array::nanmean(const Shape& axes, ReduceOptions options) const {
  return is_float(*this) ? reduce(*this, {Reduction::nan_mean, axes, options.keepdims}, dtype(), Keep::units)
                         : mean(axes, options);
}

Array Array::nanmin(const Shape& axes, ReduceOptions options) const {
  return min_or_max("nanmin", is_float(*this) ? Reduction::nan_minimum : Reduction::integer_minimum, *this, axes,
                    options);
}

Array Array::nanmax(const Shape& axes, ReduceOptions options) const {
  return min_or_max("nanmax", is_float(*this) ? Reduction::nan_maximum : Reduction::integer_maximum, *this, axes,
                    options);
}

Array Array::nanvar(const Shape& axes, ReduceOptions options) const {
  return nan_variance(*this, axes, options, false);
}

Array Array::nanstd(const Shape& axes, ReduceOptions options) const { return nan_variance(*this, axes, options, true); }

Array Array::argmin(std::int64_t axis, ReduceOptions options) const { return argmin_over(*this, {axis}, options); }

Array Array::argmax(std::int64_t axis, ReduceOptions options) const { return argmax_over(*this, {axis}, options); }

Array Array::argmin() const { return argmin_over(*this, all_axes(), {}); }

Array Array::argmax() const { return argmax_over(*this, all_axes(), {}); }

}  // namespace weft::array
