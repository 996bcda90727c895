#include "array/graph/stencils.hpp"

#include <algorithm>

#include "array/graph/fusion.hpp"

namespace weft::detail::arrays {
namespace {

/// To store an element and load it again costs about as much as this many steps, with the task's overhead.
constexpr std::size_t max_repeated_steps = 32;
/// A stencil has at least this many steps.
constexpr std::size_t min_steps = 6;
/// A step of a stencil combines its shifted terms within this many operations.
constexpr int max_shift_depth = 6;
/// Larger chunks stay fused for as long as they can, since they may not fit in a worker.
constexpr double max_chunk_elements = 0x1p26;

/// Whether the node takes most of its input at other positions, as a slice, a roll or a padding does.
bool is_shift(const Node& node) {
  const auto* const view_of = node.as<ViewOf>();
  if (view_of == nullptr) return false;
  const std::int64_t count = element_count(node.shape), input_count = element_count(node.inputs[0]->shape);
  const auto has_runs = [](const AxisMap& map) { return map.runs != nullptr; };
  return 2 * count >= input_count && (count != input_count || std::ranges::any_of(view_of->view, has_runs));
}

/// Whether a shift is fused into the node, at most `depth` operations before it.
bool follows_shift(const Node& node, int depth) {
  if (node.is_materialized || node.inputs.size() > Concatenation::max_fused_inputs) return false;
  const auto follows = [&](const NodePtr& input) { return follows_shift(*input, depth - 1); };
  return is_shift(node) || (depth > 0 && std::ranges::any_of(node.inputs, follows));
}

/// A quick test that spares most nodes a trial fusion.
bool may_combine_shifted_stencils(const Node& node) {
  const auto may_be_stencil = [](const NodePtr& input) { return !input->is_materialized && input->steps >= min_steps; };
  return node.as<Elementwise>() != nullptr && element_count(node.shape) != 0 &&
         std::ranges::count_if(node.inputs, may_be_stencil) > 1 && follows_shift(node, max_shift_depth);
}

/// Whether to store `step`, which the loop over `reader` reads at several offsets.
bool is_worth_storing(const Node& step, const Node& reader) {
  if (2 * element_count(reader.shape) < element_count(step.shape) || largest_chunk(step.grid) > max_chunk_elements)
    return false;
  // The next step is expected to read this one through as many views as this one has of its own input.
  const FusedExpression fused = fuse(step, step.dtype);
  return fused.visits * fused.most_views > fused.visits + max_repeated_steps;
}

}  // namespace

void materialize_iterated_stencils(const Node& node) {
  if (!may_combine_shifted_stencils(node)) return;
  const std::unordered_set<const Node*> shifted = nodes_read_at_several_offsets(node);
  // Whatever a shifted node is computed from is shifted too, so the search ends at the first on each path.
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> steps;
  for (std::vector<const Node*> pending{&node}; !pending.empty();) {
    const Node* const next = pending.back();
    pending.pop_back();
    if (next->is_materialized || !seen.insert(next).second) continue;
    if (next->as<Elementwise>() != nullptr && shifted.contains(next)) {
      if (is_worth_storing(*next, node)) steps.push_back(next);
    } else if (next->inputs.size() <= Concatenation::max_fused_inputs) {
      for (const NodePtr& input : next->inputs) pending.push_back(input.get());
    }
  }
  for (const Node* step : steps) step->is_materialized = true;
}

}  // namespace weft::detail::arrays
