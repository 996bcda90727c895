#pragma once

#include <cstdint>
#include <string>

#include <weft/array/block.hpp>

namespace weft::detail::arrays {

using array::Block;
using array::DType;
using array::Shape;

inline constexpr std::size_t max_axes = 32;

/// A part of an array.
struct Box {
  Shape start{};
  Shape shape{};

  template <class A>
  void serialize(A& a) {
    a(start, shape);
  }
};

[[nodiscard]] std::size_t size_of(DType dtype);
/// As NumPy has it.
[[nodiscard]] const char* name_of(DType dtype);
/// As Python prints a tuple.
[[nodiscard]] std::string text_of(const Shape& shape);

/// The number of elements. Throws Error for a negative length, too many axes, or 2^60 elements or more.
[[nodiscard]] std::int64_t count_of(const Shape& shape);
[[nodiscard]] Shape repeated(std::size_t count, std::int64_t value);
/// In elements, for C order.
[[nodiscard]] Shape strides_of(const Shape& shape);
/// The offset of an index, which may leave out trailing axes.
[[nodiscard]] inline std::int64_t dot(const Shape& index, const Shape& strides) {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}
/// Counts negative axes from the end. Throws Error for one that `shape` lacks, or that is named twice.
[[nodiscard]] Shape checked_axes(const Shape& axes, const Shape& shape);
/// Steps to the next index in C order. False, with all zeros, after the last.
bool advance(Shape& index, const Shape& shape);

}  // namespace weft::detail::arrays
