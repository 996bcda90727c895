#pragma once

#include "array/graph/node.hpp"
#include "array/operations/group_layout.hpp"

namespace weft::detail::arrays {

/// For each position of the axis, whether different tasks may read what lies before it and what lies after. They may
/// not if both would then read the same storage chunk of a file, or keep the same stored chunk in memory.
[[nodiscard]] std::vector<Cut> cuts_of(const Node& input, std::int64_t axis);

}  // namespace weft::detail::arrays
