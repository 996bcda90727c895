#include "array/operations/thin_chunks.hpp"

#include <utility>

namespace weft::detail::arrays {

Grid join_thin_chunks(Grid grid, std::int64_t axis, std::int64_t rows, DType dtype) {
  constexpr double min_row_elements = 64, max_bytes = 0x1p25;
  const AxisChunks chunks = std::exchange(grid[axis], AxisChunks::whole(1));
  const double row_elements = largest_chunk(grid), row_bytes = row_elements * static_cast<double>(size_of(dtype));
  std::vector<std::int64_t> bounds{0};
  for (std::int64_t chunk = 1; chunk < chunks.count(); ++chunk) {
    if (row_elements < min_row_elements || chunks.start(chunk) - bounds.back() >= rows ||
        static_cast<double>(chunks.start(chunk + 1) - bounds.back()) * row_bytes > max_bytes)
      bounds.push_back(chunks.start(chunk));
  }
  bounds.push_back(chunks.start(chunks.count()));
  grid[axis] = AxisChunks{std::move(bounds)};
  return grid;
}

}  // namespace weft::detail::arrays
