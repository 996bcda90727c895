#include "array/operations/windows.hpp"

#include <fmt/core.h>

#include <weft/array/rolling.hpp>
#include <weft/error.hpp>

#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::inherit;
using detail::arrays::Keep;
using detail::arrays::normalize_axes;
using detail::arrays::reduce_windows;
using detail::arrays::Reduction;
using detail::arrays::running_sums;
using detail::arrays::Window;

namespace {

Array rolled(const Array& x, std::int64_t length, std::int64_t axis, const RollingOptions& options, Reduction reduction,
             int ddof = 0, bool takes_sqrt = false) {
  // What lies beyond the array changes no result, and leaving it out keeps positions from overflowing.
  const std::int64_t before = options.center ? length / 2 : length - 1, limit = x.shape()[axis];
  const Window window{reduction,
                      axis,
                      std::min(before, limit),
                      std::min(length - 1 - before, limit),
                      options.min_periods.value_or(length),
                      ddof,
                      takes_sqrt};
  const bool is_same_quantity = reduction != Reduction::nan_sum && reduction != Reduction::nan_moments;
  return inherit(reduce_windows(x, window), x, is_same_quantity ? Keep::units : Keep::none);
}

}  // namespace

Array Array::cumsum(std::int64_t axis) const {
  return inherit(running_sums(*this, normalize_axes({axis}, shape())[0]), *this, Keep::none);
}

Rolling Array::rolling(std::int64_t window, std::int64_t axis) const { return rolling(window, axis, {}); }

Rolling Array::rolling(std::int64_t window, std::int64_t axis, const RollingOptions& options) const {
  if (window < 1)
    throw Error{
        fmt::format("a rolling window cannot have the length {}. Give the length first, and the axis second.", window)};
  if (const std::int64_t periods = options.min_periods.value_or(1); periods < 1)
    throw Error{
        fmt::format("min_periods cannot be {}. Give 1 or more, or leave it out to require full windows.", periods)};
  return {*this, window, normalize_axes({axis}, shape())[0], options};
}

Array Rolling::sum() const { return rolled(array_, window_, axis_, options_, Reduction::nan_sum); }
Array Rolling::mean() const { return rolled(array_, window_, axis_, options_, Reduction::nan_mean); }
Array Rolling::min() const { return rolled(array_, window_, axis_, options_, Reduction::nan_minimum); }
Array Rolling::max() const { return rolled(array_, window_, axis_, options_, Reduction::nan_maximum); }
Array Rolling::var(int ddof) const { return rolled(array_, window_, axis_, options_, Reduction::nan_moments, ddof); }
Array Rolling::std(int ddof) const {
  return rolled(array_, window_, axis_, options_, Reduction::nan_moments, ddof, true);
}

Array Rolling::count() const {
  return rolled(where(isnan(array_), std::nan(""), 1.0), window_, axis_, options_, Reduction::nan_sum);
}

}  // namespace weft::array
