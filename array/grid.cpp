#include "array/grid.hpp"

#include <fmt/core.h>

#include <weft/array/array.hpp>
#include <weft/error.hpp>

namespace weft::detail::arrays {
namespace {

/// A task then lasts long enough to hide its cost, and a few for each slot fit in any worker.
constexpr std::int64_t automatic_bytes = std::int64_t{32} << 20;

std::int64_t parts(std::int64_t length, std::int64_t part) {
  return std::max<std::int64_t>(1, (length + part - 1) / part);
}

}  // namespace

Cuts::Cuts(std::vector<std::int64_t> bounds)
    : bounds_{std::make_shared<const std::vector<std::int64_t>>(std::move(bounds))} {
  for (std::int64_t chunk = 0; chunk < count(); ++chunk) longest_ = std::max(longest_, length(chunk));
}

Cuts Cuts::regular(std::int64_t length, std::int64_t chunk) {
  std::vector<std::int64_t> bounds{0};
  for (std::int64_t start = chunk; start < length; start += chunk) bounds.push_back(start);
  bounds.push_back(length);
  return Cuts{std::move(bounds)};
}

std::int64_t Cuts::chunk_at(std::int64_t position) const {
  return std::ranges::upper_bound(*bounds_, position) - bounds_->begin() - 1;
}

Grid grid_for(const Shape& shape, const Shape& chunks, DType dtype, const Shape& grain) {
  static_cast<void>(count_of(shape));
  if (!chunks.empty() && chunks.size() != shape.size()) {
    throw Error{
        fmt::format("the chunks {} do not fit the shape {}. Give a length for each axis, or {{}} to let weft choose.",
                    text_of(chunks), text_of(shape))};
  }
  const auto is_free = [&](std::size_t axis) { return chunks.empty() || chunks[axis] == array::automatic; };
  Shape lengths;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t whole = std::max<std::int64_t>(1, shape[axis]);
    if (is_free(axis)) {
      lengths.push_back(grain.empty() ? 1 : std::clamp<std::int64_t>(grain[axis], 1, whole));
    } else if (chunks[axis] > 0 || chunks[axis] == -1 || (chunks[axis] == 0 && shape[axis] == 0)) {
      lengths.push_back(chunks[axis] > 0 ? std::min(chunks[axis], whole) : whole);
    } else {
      throw Error{
          fmt::format("a chunk cannot have the length {}, on axis {} of the shape {}. Use 1 or more, -1 for the "
                      "whole axis, or weft::array::automatic.",
                      chunks[axis], axis, text_of(shape))};
    }
  }
  // The last axes grow first, so that a chunk lies in long runs.
  const std::int64_t budget = automatic_bytes / static_cast<std::int64_t>(size_of(dtype));
  Shape counts = repeated(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (is_free(axis)) {
      const std::int64_t grains = parts(shape[axis], lengths[axis]);
      const std::int64_t room = std::max<std::int64_t>(1, budget / count_of(lengths));
      lengths[axis] =
          std::min(lengths[axis] * parts(grains, parts(grains, room)), std::max<std::int64_t>(1, shape[axis]));
    }
    counts[axis] = parts(shape[axis], lengths[axis]);
  }
  expect_few_chunks(shape, counts);
  Grid grid;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) grid.push_back(Cuts::regular(shape[axis], lengths[axis]));
  return grid;
}

Grid grid_of(const std::vector<Shape>& lengths) {
  Grid grid;
  for (const Shape& along : lengths) {
    std::vector<std::int64_t> bounds{0};
    for (const std::int64_t length : along) {
      if (length < (along.size() == 1 ? 0 : 1) || length > (std::int64_t{1} << 60) - bounds.back()) {
        throw Error{
            fmt::format("a chunk cannot have the length {}, on axis {}. Give each at least one element, and the "
                        "axis fewer than 2^60.",
                        length, grid.size())};
      }
      bounds.push_back(bounds.back() + length);
    }
    if (along.empty())
      throw Error{fmt::format("axis {} has no chunks. An empty axis has one, of length 0.", grid.size())};
    grid.emplace_back(std::move(bounds));
  }
  return grid;
}

double largest_chunk(const Grid& grid) {
  double elements = 1;
  for (const Cuts& cuts : grid) elements *= static_cast<double>(cuts.longest());
  return elements;
}

Grid with_chunks_near(Grid grid, double elements) {
  // A huge array gets larger chunks rather than too many.
  const auto total = static_cast<double>(count_of(shape_of(grid)));
  const double wanted = std::max({elements, static_cast<double>(automatic_bytes) / sizeof(double), total / 0x1p20});
  if (largest_chunk(grid) <= 4 * wanted) return grid;
  for (Cuts& cuts : grid) {
    const double excess = largest_chunk(grid) / wanted;
    if (excess <= 1) break;
    const auto length = static_cast<std::int64_t>(std::max(1.0, static_cast<double>(cuts.longest()) / excess));
    std::vector<std::int64_t> bounds{0};
    for (std::int64_t chunk = 0; chunk < cuts.count(); ++chunk) {
      while (bounds.back() < cuts.start(chunk + 1))
        bounds.push_back(std::min(bounds.back() + length, cuts.start(chunk + 1)));
    }
    cuts = Cuts{std::move(bounds)};
  }
  return grid;
}

Shape shape_of(const Grid& grid) {
  Shape shape;
  for (const Cuts& cuts : grid) shape.push_back(cuts.start(cuts.count()));
  return shape;
}

Shape counts_of(const Grid& grid) {
  Shape counts;
  for (const Cuts& cuts : grid) counts.push_back(cuts.count());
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

void expect_few_chunks(const Shape& shape, const Shape& counts) {
  if (count_of(counts) <= max_chunks) return;
  throw Error{fmt::format("an array of shape {} would have {} chunks, and the most is {}. Use larger chunks.",
                          text_of(shape), count_of(counts), max_chunks)};
}

}  // namespace weft::detail::arrays
