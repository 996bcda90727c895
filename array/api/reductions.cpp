#include <fmt/core.h>

#include <numeric>

#include <weft/error.hpp>

#include "array/operations/reduce.hpp"

namespace weft::array {

using detail::arrays::format_shape;
using detail::arrays::normalize_axes;
using detail::arrays::reduce;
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

Array min_or_max(const char* name, Reduction reduction, const Array& x, const Shape& axes, ReduceOptions options) {
  if (reduced_count(x, axes) == 0) {
    throw Error{
        fmt::format("{} has no value over the axes {} of the shape {}, which hold no elements. Check size() first.",
                    name, format_shape(axes), format_shape(x.shape()))};
  }
  return reduce(x, {reduction, axes, options.keepdims}, x.dtype());
}

Array variance(const Array& x, const Shape& axes, ReduceOptions options, bool takes_sqrt) {
  const double count = reduced_count(x, axes);
  const double divisor = count == 0 ? 0 : std::max(0.0, count - options.ddof);
  return reduce(x, {Reduction::moments, axes, options.keepdims, divisor, takes_sqrt}, real_type(x));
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
  return reduce(*this, {Reduction::sum, axes, options.keepdims, reduced_count(*this, axes)}, real_type(*this));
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

}  // namespace weft::array
