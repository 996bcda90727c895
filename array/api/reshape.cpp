#include "array/operations/reshape.hpp"

#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::element_count;
using detail::arrays::format_shape;
using detail::arrays::inherit_reshaped;
using detail::arrays::reshaped;

Array Array::reshape(const Shape& shape) const {
  if (std::ranges::count(shape, -1) > 1)
    throw Error{fmt::format("the shape {} leaves several lengths open. Use -1 only once.", format_shape(shape))};
  Shape lengths = shape;
  if (const auto open = std::ranges::find(lengths, -1); open != lengths.end()) {
    *open = 1;
    const std::int64_t others = element_count(lengths);
    if (others == 0)
      throw Error{fmt::format("beside a length of 0, the -1 in {} could be any length. Give it.", format_shape(shape))};
    *open = size() / others;
  }
  if (element_count(lengths) != size()) {
    throw Error{
        fmt::format("an array of shape {} has {} elements, which do not fit the shape {}. Slice or pad it first.",
                    format_shape(this->shape()), size(), format_shape(shape))};
  }
  return inherit_reshaped(reshaped(*this, lengths), *this);
}

}  // namespace weft::array
