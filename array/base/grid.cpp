#include "array/base/grid.hpp"

#include <fmt/core.h>

#include <weft/array/array.hpp>
#include <weft/error.hpp>

namespace weft::detail::arrays {
namespace {

/// The target size of a chunk that weft chooses. Its task lasts long enough to hide the scheduling overhead, and a few
/// such chunks for each slot fit in any worker.
constexpr std::int64_t automatic_bytes = std::int64_t{32} << 20;

std::int64_t chunks_needed(std::int64_t length, std::int64_t part) {
  return std::max<std::int64_t>(1, (length + part - 1) / part);
}

}  // namespace

AxisChunks::AxisChunks(std::vector<std::int64_t> bounds)
    : bounds_{std::make_shared<const std::vector<std::int64_t>>(std::move(bounds))} {
  for (std::int64_t chunk = 0; chunk < count(); ++chunk) longest_ = std::max(longest_, length(chunk));
}

AxisChunks AxisChunks::regular(std::int64_t length, std::int64_t chunk) {
  std::vector<std::int64_t> bounds{0};
  for (std::int64_t start = chunk; start < length; start += chunk) bounds.push_back(start);
  bounds.push_back(length);
  return AxisChunks{std::move(bounds)};
}

std::int64_t AxisChunks::chunk_at(std::int64_t position) const {
  return std::ranges::upper_bound(*bounds_, position) - bounds_->begin() - 1;
}

AxisChunks AxisChunks::as_provisional() const {
  AxisChunks copy = *this;
  copy.is_provisional_ = true;
  return copy;
}

Grid grid_for(const Shape& shape, const Shape& chunks, DType dtype, const Shape& storage_chunk) {
  static_cast<void>(element_count(shape));
  if (!chunks.empty() && chunks.size() != shape.size()) {
    throw Error{
        fmt::format("the chunks {} do not fit the shape {}. Give a length for each axis, or {{}} to let weft choose.",
                    format_shape(chunks), format_shape(shape))};
  }
  const auto is_automatic = [&](std::size_t axis) { return chunks.empty() || chunks[axis] == array::automatic; };
  Shape lengths;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t whole = std::max<std::int64_t>(1, shape[axis]);
    if (is_automatic(axis)) {
      lengths.push_back(storage_chunk.empty() ? 1 : std::clamp<std::int64_t>(storage_chunk[axis], 1, whole));
    } else if (chunks[axis] > 0 || chunks[axis] == -1 || (chunks[axis] == 0 && shape[axis] == 0)) {
      lengths.push_back(chunks[axis] > 0 ? std::min(chunks[axis], whole) : whole);
    } else {
      throw Error{
          fmt::format("a chunk cannot have the length {}, on axis {} of the shape {}. Use 1 or more, -1 for the "
                      "whole axis, or weft::array::automatic.",
                      chunks[axis], axis, format_shape(shape))};
    }
  }
  // The last axes grow first, so that a chunk covers long contiguous runs of the array.
  const std::int64_t max_elements = automatic_bytes / static_cast<std::int64_t>(size_of(dtype));
  Shape counts = repeated(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (is_automatic(axis)) {
      const std::int64_t storage_chunks = chunks_needed(shape[axis], lengths[axis]);
      const std::int64_t max_multiple = std::max<std::int64_t>(1, max_elements / element_count(lengths));
      lengths[axis] =
          std::min(lengths[axis] * chunks_needed(storage_chunks, chunks_needed(storage_chunks, max_multiple)),
                   std::max<std::int64_t>(1, shape[axis]));
    }
    counts[axis] = chunks_needed(shape[axis], lengths[axis]);
  }
  check_chunk_count(shape, counts);
  Grid grid;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    grid.push_back(AxisChunks::regular(shape[axis], lengths[axis]));
  return grid;
}

Grid grid_of(const std::vector<Shape>& lengths) {
  Grid grid;
  for (const Shape& axis_lengths : lengths) {
    std::vector<std::int64_t> bounds{0};
    for (const std::int64_t length : axis_lengths) {
      if (length < 0 || length > (std::int64_t{1} << 60) - bounds.back()) {
        throw Error{
            fmt::format("a chunk cannot have the length {}, on axis {}. Give each 0 or more elements, and the "
                        "axis fewer than 2^60.",
                        length, grid.size())};
      }
      bounds.push_back(bounds.back() + length);
    }
    if (axis_lengths.empty())
      throw Error{fmt::format("axis {} has no chunks. An empty axis has one, of length 0.", grid.size())};
    grid.emplace_back(std::move(bounds));
  }
  return grid;
}

double largest_chunk(const Grid& grid) {
  double elements = 1;
  for (const AxisChunks& axis_chunks : grid) elements *= static_cast<double>(axis_chunks.longest());
  return elements;
}

std::int64_t suitable_length(const Grid& grid, std::size_t axis, DType dtype) {
  std::int64_t length = automatic_bytes / static_cast<std::int64_t>(size_of(dtype));
  for (std::size_t other = 0; other < grid.size(); ++other) {
    if (other != axis) length /= std::max<std::int64_t>(grid[other].longest(), 1);
  }
  return std::max<std::int64_t>({length, grid[axis].longest(), 1});
}

Grid split_oversized_chunks(Grid grid, double elements) {
  // A huge array gets larger chunks rather than too many.
  const auto total = static_cast<double>(element_count(shape_of(grid)));
  const double wanted = std::max({elements, static_cast<double>(automatic_bytes) / sizeof(double), total / 0x1p20});
  if (largest_chunk(grid) <= 4 * wanted) return grid;
  for (AxisChunks& axis_chunks : grid) {
    const double excess = largest_chunk(grid) / wanted;
    if (excess <= 1) break;
    const auto length = static_cast<std::int64_t>(std::max(1.0, static_cast<double>(axis_chunks.longest()) / excess));
    std::vector<std::int64_t> bounds{0};
    for (std::int64_t chunk = 0; chunk < axis_chunks.count(); ++chunk) {
      while (bounds.back() < axis_chunks.start(chunk + 1))
        bounds.push_back(std::min(bounds.back() + length, axis_chunks.start(chunk + 1)));
    }
    axis_chunks = AxisChunks{std::move(bounds)};
  }
  return grid;
}

Shape shape_of(const Grid& grid) {
  Shape shape;
  for (const AxisChunks& axis_chunks : grid) shape.push_back(axis_chunks.start(axis_chunks.count()));
  return shape;
}

Shape chunk_counts(const Grid& grid) {
  Shape counts;
  for (const AxisChunks& axis_chunks : grid) counts.push_back(axis_chunks.count());
  return counts;
}

Box box_of(const Grid& grid, const Shape& chunk) {
  Box box;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    box.start.push_back(grid[axis].start(chunk[axis]));
    box.shape.push_back(grid[axis].length(chunk[axis]));
  }
  return box;
}

std::int64_t chunk_number(const Grid& grid, const Shape& chunk) {
  std::int64_t number = 0;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) number = number * grid[axis].count() + chunk[axis];
  return number;
}

Shape chunk_index(const Grid& grid, std::int64_t number) {
  Shape index = repeated(grid.size(), 0);
  for (std::size_t axis = grid.size(); axis-- > 0; number /= grid[axis].count())
    index[axis] = number % grid[axis].count();
  return index;
}

AxisChunks without_empty_chunks(const AxisChunks& axis_chunks) {
  std::vector<std::int64_t> bounds{0};
  for (std::int64_t chunk = 0; chunk < axis_chunks.count(); ++chunk) {
    if (axis_chunks.length(chunk) != 0) bounds.push_back(axis_chunks.start(chunk + 1));
  }
  return bounds.size() == 1 ? AxisChunks::whole(0) : AxisChunks{std::move(bounds)};
}

Grid without_empty_chunks(Grid grid) {
  for (AxisChunks& axis_chunks : grid) axis_chunks = without_empty_chunks(axis_chunks);
  return grid;
}

void check_chunk_count(const Shape& shape, const Shape& counts) {
  if (element_count(counts) <= max_chunks) return;
  throw Error{fmt::format("an array of shape {} would have {} chunks, and the most is {}. Use larger chunks.",
                          format_shape(shape), element_count(counts), max_chunks)};
}

}  // namespace weft::detail::arrays
