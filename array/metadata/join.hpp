#pragma once

#include "array/metadata/coordinate.hpp"

/// Joins the coordinates of arrays or files that follow each other along a dimension.
namespace weft::detail::arrays {

/// Says why `other` cannot follow `first`, as in "its calendar is noleap, and not standard", or nothing if it can.
[[nodiscard]] std::optional<std::string> obstacle_to_join(const Coordinate& first, const Coordinate& other,
                                                          const std::string& dimension);

/// Joins parts that have no obstacle, in time linear in their size. Times whose units differ are converted exactly: to
/// the units of the first part, or to a finer unit since the same date. Bounds are joined if every part has them.
/// Throws Error, with the cause alone, if times must be converted and cannot be read or decoded.
[[nodiscard]] Coordinate join(const std::vector<Coordinate>& parts, const std::string& dimension);

}  // namespace weft::detail::arrays
