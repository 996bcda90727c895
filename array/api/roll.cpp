#include <fmt/core.h>

#include <weft/array/manipulation.hpp>
#include <weft/error.hpp>

#include "array/graph/rearranged.hpp"
#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::append;
using detail::arrays::ArrayAccess;
using detail::arrays::format_shape;
using detail::arrays::inherit;
using detail::arrays::Keep;
using detail::arrays::normalize_axes;
using detail::arrays::read_through;
using detail::arrays::Runs;
using detail::arrays::with_grid;

Array roll(const Array& x, const Shape& shifts, const Shape& axes) {
  if (shifts.size() != axes.size() && shifts.size() != 1 && axes.size() != 1) {
    throw Error{
        fmt::format("roll cannot pair the shifts {} with the axes {}. Give one shift for each axis, or one for all.",
                    format_shape(shifts), format_shape(axes))};
  }
  Array result = x;
  for (std::size_t i = 0; i < (shifts.size() == 1 ? axes.size() : shifts.size()); ++i) {
    const std::int64_t axis = normalize_axes({axes[axes.size() == 1 ? 0 : i]}, x.shape())[0];
    const std::int64_t length = x.shape()[axis];
    const std::int64_t shift = length == 0 ? 0 : (shifts[shifts.size() == 1 ? 0 : i] % length + length) % length;
    if (shift == 0) continue;
    Runs runs;
    append(runs, shift, length - shift, 1);
    append(runs, length - shift, 0, 1);
    result = read_through(result, axis, std::move(runs), ArrayAccess::node(x)->grid[axis]);
  }
  return inherit(result, x, Keep::all);
}

Array roll(const Array& x, std::int64_t shift) {
  const Array rolled = roll(x.reshape({-1}), shift, 0).reshape(x.shape());
  return inherit(with_grid(rolled, ArrayAccess::node(x)->grid), x, Keep::all);
}

}  // namespace weft::array
