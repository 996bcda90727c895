#include "array/plan/stencil_chains.hpp"

#include <algorithm>

namespace weft::detail::arrays {
namespace {

constexpr std::int64_t steps_per_task = 8;

bool is_stored_step(const Node& node) {
  return node.is_fusable() && node.is_materialized && !node.inputs.empty() && !node.is_piecewise;
}

}  // namespace

std::vector<StencilStep> StencilChains::steps_for(const Node& node, const Box& box) {
  std::vector<StencilStep> steps{{&node, box}};
  // Chains end at fixed depths. If any step could end one, a loop that reduces every step would repeat each many times.
  if (!is_stored_step(node) || element_count(box.shape) == 0 || (depth_of(node) + 1) % steps_per_task != 0)
    return steps;
  // Neighbouring tasks repeat the work by which the boxes have grown.
  const double max_elements = 1.5 * largest_chunk(node.grid) + 4096;
  while (std::ssize(steps) < steps_per_task) {
    const Node* const previous = previous_step(*steps.back().node);
    if (previous == nullptr) break;
    Box needed = box_read_by(steps.back(), *previous);
    if (static_cast<double>(element_count(needed.shape)) > max_elements) break;
    steps.push_back({previous, std::move(needed)});
  }
  std::ranges::reverse(steps);
  return steps;
}

const Node* StencilChains::previous_step(const Node& node) {
  const FusedExpression& fused = expressions_.get(node, node.dtype, {});
  const Node* previous = nullptr;
  for (const Node* leaf : fused.leaves) {
    if (!is_stored_step(*leaf)) continue;
    if (previous != nullptr && previous != leaf) return nullptr;
    previous = leaf;
  }
  return std::ranges::count(fused.leaves, previous) > 1 ? previous : nullptr;
}

std::int64_t StencilChains::depth_of(const Node& node) {
  std::vector<const Node*> unknown;
  const Node* step = &node;
  for (; step != nullptr && !depths_.contains(step); step = previous_step(*step)) unknown.push_back(step);
  std::int64_t depth = step == nullptr ? 0 : depths_.at(step) + 1;
  for (; !unknown.empty(); unknown.pop_back()) depths_.emplace(unknown.back(), depth++);
  return depths_.at(&node);
}

Box StencilChains::box_read_by(const StencilStep& step, const Node& previous) {
  const FusedExpression& fused = expressions_.get(*step.node, step.node->dtype, step.box);
  Box box{previous.shape, {}};
  for (std::size_t axis = 0; axis < previous.shape.size(); ++axis) {
    std::int64_t highest = 0;
    for (std::size_t i = 0; i < fused.leaves.size(); ++i) {
      if (fused.leaves[i] != &previous) continue;
      const AxisMap& map = fused.program.leaves[i].view[axis];
      const bool is_fixed = map.axis == AxisMap::none;
      const std::int64_t first = is_fixed ? 0 : step.box.start[map.axis];
      const std::int64_t last = is_fixed ? 0 : first + step.box.shape[map.axis] - 1;
      box.start[axis] = std::min({box.start[axis], map.position(first), map.position(last)});
      highest = std::max({highest, map.position(first), map.position(last)});
    }
    box.shape.push_back(highest + 1 - box.start[axis]);
  }
  return box;
}

}  // namespace weft::detail::arrays
