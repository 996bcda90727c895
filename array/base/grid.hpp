#pragma once

#include <memory>
#include <vector>

#include "array/base/shape.hpp"

namespace weft::detail::arrays {

inline constexpr std::int64_t max_chunks = std::int64_t{1} << 24;

/// How one axis is divided into chunks. There is at least one chunk, and any may be empty. Copies are cheap.
class AxisChunks {
 public:
  /// `bounds` lists the start of each chunk, followed by the length of the axis.
  explicit AxisChunks(std::vector<std::int64_t> bounds);
  [[nodiscard]] static AxisChunks regular(std::int64_t length, std::int64_t chunk);
  [[nodiscard]] static AxisChunks whole(std::int64_t length) { return AxisChunks{{0, length}}; }

  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(bounds_->size()) - 1; }
  [[nodiscard]] std::int64_t start(std::int64_t chunk) const { return (*bounds_)[chunk]; }
  [[nodiscard]] std::int64_t length(std::int64_t chunk) const { return start(chunk + 1) - start(chunk); }
  [[nodiscard]] std::int64_t longest() const { return longest_; }
  [[nodiscard]] std::int64_t chunk_at(std::int64_t position) const;
  /// The start and length of the chunk that contains `position`.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> part_at(std::int64_t position) const {
    const std::int64_t chunk = chunk_at(position);
    return {start(chunk), length(chunk)};
  }
  /// Provisional chunks are a guess of weft's, which gives way to the chunks of another operand.
  [[nodiscard]] bool is_provisional() const { return is_provisional_; }
  [[nodiscard]] AxisChunks as_provisional() const;
  bool operator==(const AxisChunks& other) const { return *bounds_ == *other.bounds_; }

 private:
  std::shared_ptr<const std::vector<std::int64_t>> bounds_;
  std::int64_t longest_ = 0;
  bool is_provisional_ = false;
};

/// How an array is divided into chunks, axis by axis.
using Grid = std::vector<AxisChunks>;

/// Builds the grid for the user's `chunks` argument. Chunk lengths that weft chooses are multiples of `storage_chunk`,
/// if that is given.
[[nodiscard]] Grid grid_for(const Shape& shape, const Shape& chunks, DType dtype, const Shape& storage_chunk = {});
/// Builds a grid from the lengths of the chunks along each axis.
[[nodiscard]] Grid grid_of(const std::vector<Shape>& lengths);

/// The number of elements in the largest chunk.
[[nodiscard]] double largest_chunk(const Grid& grid);
/// The length for new chunks along `axis`: that of an automatic chunk, or of the grid's longest if that is more.
[[nodiscard]] std::int64_t suitable_length(const Grid& grid, std::size_t axis, DType dtype);
/// Splits chunks that are several times larger than both `elements` and an automatic chunk.
[[nodiscard]] Grid split_oversized_chunks(Grid grid, double elements);

[[nodiscard]] Shape shape_of(const Grid& grid);
/// How many chunks lie along each axis.
[[nodiscard]] Shape chunk_counts(const Grid& grid);
[[nodiscard]] Box box_of(const Grid& grid, const Shape& chunk);
/// The number of a chunk in C order, and the reverse.
[[nodiscard]] std::int64_t chunk_number(const Grid& grid, const Shape& chunk);
[[nodiscard]] Shape chunk_index(const Grid& grid, std::int64_t number);

/// The same bounds without empty chunks, except for the only chunk of an axis of length 0.
[[nodiscard]] AxisChunks without_empty_chunks(const AxisChunks& axis_chunks);
[[nodiscard]] Grid without_empty_chunks(Grid grid);

/// Throws Error if `counts` amounts to more than `max_chunks` chunks.
void check_chunk_count(const Shape& shape, const Shape& counts);

}  // namespace weft::detail::arrays
