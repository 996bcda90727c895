#pragma once

#include <optional>
#include <variant>

#include "array/base/shape.hpp"

/// The values of coordinates and attributes in memory, whatever their type.
namespace weft::detail::arrays {

/// Numbers or texts, in C order.
using CoordinateValues = std::variant<Block, std::vector<std::string>>;

/// Calls `visit` with each element, in its own type.
template <class Visit>
void for_each_number(const Block& block, Visit visit) {
  const auto visit_all = [&]<class T>(T) {
    for (const T number : block.values<T>()) visit(number);
  };
  if (block.dtype() == DType::boolean) visit_all(bool{});
  if (block.dtype() == DType::int32) visit_all(std::int32_t{});
  if (block.dtype() == DType::int64) visit_all(std::int64_t{});
  if (block.dtype() == DType::float32) visit_all(float{});
  if (block.dtype() == DType::float64) visit_all(double{});
}

[[nodiscard]] std::vector<double> doubles_of(const Block& block);
/// `dtype` is the block's own, float64, or int64 for a block without floats.
[[nodiscard]] Block widened(const Block& block, DType dtype);

/// Bytes that are equal for equal values, whatever their types, with NaN equal to NaN.
[[nodiscard]] std::string canonical_bytes(const CoordinateValues& values);

/// Room for numbers, or for texts if there is no `dtype`. Throws Error if they cannot fit in this process's memory.
[[nodiscard]] CoordinateValues allocate_values(std::optional<DType> dtype, const Shape& shape);

/// Copies `part` to `box` in `whole`, which has the same type and the shape `shape`.
void place_values(const CoordinateValues& part, const Box& box, CoordinateValues& whole, const Shape& shape);

/// Picks elements. `offsets` has a list for each axis of the result, and an element comes from the sum of `first` and
/// of its entry in each list.
[[nodiscard]] CoordinateValues gather_values(const CoordinateValues& from, std::int64_t first,
                                             const std::vector<Shape>& offsets);

}  // namespace weft::detail::arrays
