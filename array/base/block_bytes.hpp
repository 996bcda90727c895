#pragma once

#include "array/base/shape.hpp"

/// Access to the elements of a Block as raw bytes, whatever their type.
namespace weft::detail::arrays {

[[nodiscard]] const char* bytes_of(const Block& block);
[[nodiscard]] char* writable_bytes_of(Block& block);

/// Copies elements of `width` bytes between two strided layouts of `shape`, which is not empty. Strides are in
/// elements.
void copy_elements(const Shape& shape, std::size_t width, const char* from, const Shape& from_strides, char* to,
                   const Shape& to_strides);

/// Copies the part of shape `shape` at `from_start` in `from` to `to_start` in `to`, which has the same type.
void copy_part(const Block& from, const Shape& from_start, Block& to, const Shape& to_start, const Shape& shape);

}  // namespace weft::detail::arrays
