#pragma once

#include "array/base/grid.hpp"

namespace weft::detail::arrays {

/// Joins neighbouring chunks along `axis` until each has `rows` positions there, or the size of an automatic chunk. An
/// operation that keeps a state for each element of a row needs this for files with one time step in each chunk. Short
/// rows have few states, and are left as they are.
[[nodiscard]] Grid join_thin_chunks(Grid grid, std::int64_t axis, std::int64_t rows, DType dtype);

}  // namespace weft::detail::arrays
