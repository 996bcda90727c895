#pragma once

#include <functional>

#include <weft/array/metadata.hpp>

#include "array/metadata/attributes.hpp"
#include "array/metadata/values.hpp"

/// What the implementation does with coordinates, beyond their public methods.
namespace weft::detail::arrays {

using array::Coordinate;

/// The values of a coordinate that are not in memory yet.
struct StoredValues {
  Shape shape{};
  std::optional<DType> dtype{};  ///< Nothing for texts.
  /// Equal for equal values, and then they need not be read to be compared: a file's path and stamp, and a variable.
  std::string identity{};
  /// Reads a box that is not empty, or throws Error. Any thread may call it, for as long as the coordinate exists.
  std::function<CoordinateValues(const Box&)> read{};
  int depth = 0;         ///< How many levels of other coordinates `read` goes through.
  bool is_slow = false;  ///< Whether even a small one is read only when it is used.
};

/// A coordinate of up to this many elements is read when its file is opened, and a larger one when it is used.
inline constexpr std::int64_t max_eager_elements = 1 << 18;

/// If reading a small coordinate fails, the error is left for whoever uses the values.
[[nodiscard]] Coordinate stored_coordinate(std::string name, std::vector<std::string> dims, Attributes attrs,
                                           StoredValues values);
[[nodiscard]] Coordinate coordinate_in_memory(std::string name, std::vector<std::string> dims, Attributes attrs,
                                              const Shape& shape, CoordinateValues values);
/// Marks labels that say which group each position belongs to, as those of a groupby's result do. Where such an axis
/// meets one of another name, the other names the result's axis.
[[nodiscard]] Coordinate as_group_labels(const Coordinate& coordinate);
[[nodiscard]] bool is_group_labels(const Coordinate& coordinate);

/// Nothing for texts.
[[nodiscard]] std::optional<DType> dtype_of(const Coordinate& coordinate);
/// See StoredValues. It is 0 for values in memory.
[[nodiscard]] int depth_of(const Coordinate& coordinate);
[[nodiscard]] bool lies_along(const Coordinate& coordinate, const std::string& dimension);
/// Reads a part of the values, so that a large coordinate can be copied piece by piece.
[[nodiscard]] CoordinateValues read_box(const Coordinate& coordinate, const Box& box);
[[nodiscard]] CoordinateValues read_all(const Coordinate& coordinate);

/// Positions along one axis: `start + step * i` for `i` below `count`, or the elements of `list` at those.
struct Positions {
  std::int64_t start = 0, step = 1, count = 0;
  std::shared_ptr<const std::vector<std::int64_t>> list{};

  [[nodiscard]] std::int64_t at(std::int64_t i) const { return list ? (*list)[start + step * i] : start + step * i; }
  bool operator==(const Positions&) const = default;
};

/// These change the bounds likewise, and neither read nor copy values. They ignore a dimension that the coordinate
/// lacks. `select_one` removes the dimension.
[[nodiscard]] Coordinate select(const Coordinate& coordinate, const std::string& dimension, const Positions& positions);
[[nodiscard]] Coordinate select_one(const Coordinate& coordinate, const std::string& dimension, std::int64_t position);
/// Puts the dimensions in the order that they have in `order`.
[[nodiscard]] Coordinate transposed(const Coordinate& coordinate, const std::vector<std::string>& order);
[[nodiscard]] Coordinate renamed(const Coordinate& coordinate, std::string name, const std::vector<std::string>& dims);
/// Turns a coordinate without dimensions into one of length 1.
[[nodiscard]] Coordinate expanded(const Coordinate& coordinate, const std::string& dimension);

/// These leave the rest as it is.
[[nodiscard]] Coordinate with_attributes(const Coordinate& coordinate, Attributes attrs);
[[nodiscard]] Coordinate without_bounds(const Coordinate& coordinate);

/// Whether both are known to have the same dimensions, in any order, and the same values. Times are compared as
/// instants. The answer is no if it would take reading very many values, or if reading fails.
[[nodiscard]] bool same_labels(const Coordinate& a, const Coordinate& b);

}  // namespace weft::detail::arrays
