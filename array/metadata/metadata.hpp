#pragma once

#include <set>

#include "array/metadata/coordinate.hpp"

namespace weft::detail::arrays {

/// The names, attributes and coordinates of an array. It never changes once it is shared.
struct Metadata {
  std::vector<std::string> dims{};  ///< One for each axis, empty for an axis without a name. No name comes twice.
  Attributes attrs{};
  std::vector<Coordinate> coords{};  ///< Each lies along some of `dims`, with the array's lengths.
  /// The coordinates on which the operands of an earlier step disagreed. A later operand does not bring them back, or a
  /// sum of three neighbours would take the labels of its last term.
  std::set<std::string> disputed{};

  /// These return null, or nothing, if there is none of that name.
  [[nodiscard]] const Coordinate* find(const std::string& name) const;
  [[nodiscard]] std::optional<std::size_t> axis_of(const std::string& dimension) const;
};
using MetadataPtr = std::shared_ptr<const Metadata>;

/// Returns null if `metadata` says nothing.
[[nodiscard]] MetadataPtr share(Metadata metadata);

/// Whether the coordinate lies along dimensions of `metadata`, with the lengths that they have in `shape`.
[[nodiscard]] bool fits(const Coordinate& coordinate, const Metadata& metadata, const Shape& shape);

/// Empties each name that an earlier axis has too, as the second axis of a covariance matrix does.
[[nodiscard]] std::vector<std::string> without_repeats(std::vector<std::string> dims);

/// Gives the axes new names, one for each. A coordinate that is named after its dimension is renamed with it, and those
/// along an axis whose new name is empty are dropped.
[[nodiscard]] Metadata with_dimensions(const Metadata& metadata, const std::vector<std::string>& dims);

}  // namespace weft::detail::arrays
