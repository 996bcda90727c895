#pragma once

#include <memory>
#include <vector>

#include "array/shape.hpp"

namespace weft::detail::arrays {

inline constexpr std::int64_t max_chunks = std::int64_t{1} << 24;

/// The chunks along one axis. None is empty, but for the only one of an axis of length 0. Copies are cheap.
class Cuts {
 public:
  /// Where each chunk starts, and then the length of the axis.
  explicit Cuts(std::vector<std::int64_t> bounds);
  [[nodiscard]] static Cuts regular(std::int64_t length, std::int64_t chunk);
  [[nodiscard]] static Cuts whole(std::int64_t length) { return Cuts{{0, length}}; }

  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(bounds_->size()) - 1; }
  [[nodiscard]] std::int64_t start(std::int64_t chunk) const { return (*bounds_)[chunk]; }
  [[nodiscard]] std::int64_t length(std::int64_t chunk) const { return start(chunk + 1) - start(chunk); }
  [[nodiscard]] std::int64_t longest() const { return longest_; }
  [[nodiscard]] std::int64_t chunk_at(std::int64_t position) const;
  /// The start and length of that chunk.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> part_at(std::int64_t position) const {
    const std::int64_t chunk = chunk_at(position);
    return {start(chunk), length(chunk)};
  }
  bool operator==(const Cuts& other) const { return *bounds_ == *other.bounds_; }

 private:
  std::shared_ptr<const std::vector<std::int64_t>> bounds_;
  std::int64_t longest_ = 0;
};

using Grid = std::vector<Cuts>;

/// `chunks` is as the user gives it. Lengths that are left to weft become multiples of `grain`, if there is one.
[[nodiscard]] Grid grid_for(const Shape& shape, const Shape& chunks, DType dtype, const Shape& grain = {});
/// From the lengths of the chunks along each axis.
[[nodiscard]] Grid grid_of(const std::vector<Shape>& lengths);

/// The number of elements in the largest chunk.
[[nodiscard]] double largest_chunk(const Grid& grid);
/// Splits chunks that are several times larger than both `elements` and an automatic chunk.
[[nodiscard]] Grid with_chunks_near(Grid grid, double elements);

[[nodiscard]] Shape shape_of(const Grid& grid);
/// How many chunks lie along each axis.
[[nodiscard]] Shape counts_of(const Grid& grid);
[[nodiscard]] Box box_of(const Grid& grid, const Shape& chunk);

/// Throws Error if there are more than `most_chunks`.
void expect_few_chunks(const Shape& shape, const Shape& counts);

}  // namespace weft::detail::arrays
