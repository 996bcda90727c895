#include "array/shape.hpp"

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

std::string text_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t length : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", length);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

std::int64_t count_of(const Shape& shape) {
  if (shape.size() > max_axes)
    throw Error{fmt::format("an array cannot have {} axes. The most is {}.", shape.size(), max_axes)};
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t length : shape) {
    if (length < 0) throw Error{fmt::format("the shape {} has a negative length. Use 0 or more.", text_of(shape))};
    is_empty |= length == 0;
    // An empty array has strides too, so its other lengths count.
    if (length != 0 && (__builtin_mul_overflow(count, length, &count) || count >> 60 != 0))
      throw Error{fmt::format("the shape {} is too large. An array has fewer than 2^60 elements.", text_of(shape))};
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

Shape checked_axes(const Shape& axes, const Shape& shape) {
  const auto count = static_cast<std::int64_t>(shape.size());
  Shape checked;
  for (const std::int64_t given : axes) {
    if (given < -count || given >= count)
      throw Error{fmt::format("an array of shape {} has no axis {}. Axes count from 0.", text_of(shape), given)};
    const std::int64_t axis = given < 0 ? given + count : given;
    if (std::ranges::find(checked, axis) != checked.end())
      throw Error{fmt::format("the axes {} name axis {} twice. Name each once.", text_of(axes), axis)};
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
