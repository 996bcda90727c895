#pragma once

#include <cstdint>
#include <string>

#include <weft/array/block.hpp>

namespace weft::detail::arrays {

using array::Block;
using array::DType;
using array::Shape;

inline constexpr std::size_t max_axes = 32;

/// A rectangular part of an array.
struct Box {
  Shape start{};
  Shape shape{};

  template <class A>
  void serialize(A& a) {
    a(start, shape);
  }
};

[[nodiscard]] std::size_t size_of(DType dtype);
/// NumPy's name of the type.
[[nodiscard]] const char* name_of(DType dtype);
/// Formats a shape as Python prints a tuple.
[[nodiscard]] std::string format_shape(const Shape& shape);

/// The number of elements. Throws Error for a negative length, too many axes, or 2^60 elements or more.
[[nodiscard]] std::int64_t element_count(const Shape& shape);
/// A list of `count` copies of `value`.
[[nodiscard]] Shape repeated(std::size_t count, std::int64_t value);
/// The strides of a contiguous array in C order, in elements.
[[nodiscard]] Shape strides_of(const Shape& shape);
/// The offset of an index, which may leave out trailing axes.
[[nodiscard]] inline std::int64_t dot(const Shape& index, const Shape& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}
/// Returns `axes` with negative ones counted from the end. Throws Error for an axis that `shape` lacks or that is named
/// twice.
[[nodiscard]] Shape normalize_axes(const Shape& axes, const Shape& shape);
/// Steps `index` to the next index in C order. After the last index, it resets `index` to zeros and returns false.
bool advance(Shape& index, const Shape& shape);

}  // namespace weft::detail::arrays
