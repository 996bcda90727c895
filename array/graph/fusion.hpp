#pragma once

#include <unordered_set>

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// The result of fusing a node with its inputs.
struct FusedExpression {
  FusedProgram program{};
  std::vector<const Node*> leaves{};  ///< The node of each of the program's leaves.
  std::size_t nodes = 0;              ///< The number of distinct nodes that were fused.
  std::size_t visits = 0;             ///< Like `nodes`, but a node counts once for each view through which it is read.
  std::size_t most_views = 1;         ///< The most views through which one node is read.
};

/// Fuses `root` with the nodes that it depends on, as far as materialized nodes, and converts the result to `dtype`.
[[nodiscard]] FusedExpression fuse(const Node& root, DType dtype);
/// The same for a loop over `box` alone. If `root.is_piecewise`, the program is right only within the box. It leaves
/// out the runs and the concatenated inputs that the box does not reach.
[[nodiscard]] FusedExpression fuse(const Node& root, DType dtype, const Box& box);

/// The nodes that the program of `root` reads along all their axes at two or more offsets, as a stencil does its input.
[[nodiscard]] std::unordered_set<const Node*> nodes_read_at_several_offsets(const Node& root);

}  // namespace weft::detail::arrays
