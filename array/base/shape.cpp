#include "array/base/shape.hpp"

#include <fmt/core.h>

#include <array>

#include <weft/error.hpp>

namespace weft::detail::arrays {

std::size_t size_of(DType dtype) {
  constexpr std::array<std::size_t, 5> sizes{1, 4, 8, 4, 8};
  return sizes.at(static_cast<std::size_t>(dtype));
}

const char* name_of(DType dtype) {
  constexpr std::array names{"bool", "int32", "int64", "float32", "float64"};
  return names.at(static_cast<std::size_t>(dtype));
}

std::string format_shape(const Shape& shape) {
  std::string text;
  for (const std::int64_t length : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", length);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

std::int64_t element_count(const Shape& shape) {
  if (shape.size() > max_axes)
    throw Error{fmt::format("an array cannot have {} axes. The most is {}.", shape.size(), max_axes)};
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t length : shape) {
    if (length < 0) throw Error{fmt::format("the shape {} has a negative length. Use 0 or more.", format_shape(shape))};
    is_empty |= length == 0;
    // An empty array has strides too, so the product of its other lengths must not overflow either.
    if (length != 0 && (__builtin_mul_overflow(count, length, &count) || count >> 60 != 0))
      throw Error{
          fmt::format("the shape {} is too large. An array has fewer than 2^60 elements.", format_shape(shape))};
  }
  return is_empty ? 0 : count;
}

Shape repeated(std::size_t count, std::int64_t value) {
  Shape shape;
  shape.assign(count, value);
  return shape;
}

Shape strides_of(const Shape& shape) {
  Shape strides = repeated(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

Shape normalize_axes(const Shape& axes, const Shape& shape) {
  const auto count = static_cast<std::int64_t>(shape.size());
  Shape checked;
  for (const std::int64_t given : axes) {
    if (given < -count || given >= count)
      throw Error{fmt::format("an array of shape {} has no axis {}. Axes count from 0.", format_shape(shape), given)};
    const std::int64_t axis = given < 0 ? given + count : given;
    if (std::ranges::find(checked, axis) != checked.end())
      throw Error{fmt::format("the axes {} name axis {} twice. Name each once.", format_shape(axes), axis)};
    checked.push_back(axis);
  }
  return checked;
}

bool advance(Shape& index, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

}  // namespace weft::detail::arrays
