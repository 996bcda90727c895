#pragma once

#include <weft/array/metadata.hpp>

#include "array/io/layout.hpp"

namespace weft::detail::arrays {

/// What the header of a .npy file says.
struct NpyHeader {
  StoredType type{};
  array::Attributes attrs{};  ///< What the elements count, if they are dates or durations.
  bool is_fortran = false;
  Shape shape{};
  std::string bytes{};  ///< All of the file's bytes before the elements.
};

/// Throws Error unless the file is a whole .npy file, of version 1 to 3 and of a type that arrays can hold.
[[nodiscard]] NpyHeader read_npy_header(const Readable& file);

/// Builds a header of version 1 for an array in C order.
[[nodiscard]] std::string npy_header_for(DType dtype, const Shape& shape);

}  // namespace weft::detail::arrays
