#include "array/graph/stencils.hpp"

#include <algorithm>

#include "array/graph/fusion.hpp"

namespace weft::detail::arrays {
namespace {

/// To store an element and load it again costs about as much as this many steps, with the task's overhead.
constexpr std::size_t max_repeated_steps = 32;
/// A stencil has at least this many steps.
constexpr std::size_t min_steps = 6;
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

/// The node that computes most of the elements which views and concatenations only move into `node`.
const Node& origin_of(const Node& node) {
  const Node* origin = &node;
  while (!origin->is_materialized && (origin->as<ViewOf>() != nullptr || origin->as<Concatenation>() != nullptr))
    origin = std::ranges::max_element(origin->inputs, {}, [](const NodePtr& input) {
               return element_count(input->shape);
             })->get();
  return *origin;
}

}  // namespace

void materialize_shifted_stencil(const Node& node) {
  if (!is_shift(node)) return;
  const Node& origin = origin_of(*node.inputs[0]);
  if (origin.is_materialized || origin.steps < min_steps || largest_chunk(origin.grid) > max_chunk_elements) return;
  // The next step is expected to read this one through as many views as this one has of its own input.
  const FusedExpression fused = fuse(origin, origin.dtype);
  if (fused.visits * fused.most_views > fused.visits + max_repeated_steps) origin.is_materialized = true;
}

}  // namespace weft::detail::arrays
