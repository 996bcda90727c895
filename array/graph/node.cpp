#include "array/graph/node.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "array/graph/fusion.hpp"
#include "array/graph/stencils.hpp"

namespace weft::detail::arrays {
namespace {

/// The longest program that is fused. A longer one gains nothing from fusion, and is sent with every task.
constexpr std::size_t max_steps = 1000;

/// An input's own flag is not enough, since the node that made it piecewise may have been materialized in the meantime.
bool is_piecewise(const Node& node) {
  const auto has_runs = [](const AxisMap& map) { return map.runs != nullptr; };
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> pending{&node}; !pending.empty();) {
    const Node& next = *pending.back();
    pending.pop_back();
    const auto* const view_of = next.as<ViewOf>();
    if (next.as<Concatenation>() != nullptr || (view_of != nullptr && std::ranges::any_of(view_of->view, has_runs)))
      return true;
    for (const NodePtr& input : next.inputs) {
      if (input->is_piecewise && !input->is_materialized && seen.insert(input.get()).second)
        pending.push_back(input.get());
    }
  }
  return false;
}

/// The steps of the node's inputs. Of a concatenation's, a program has at most a few.
std::size_t steps_of_inputs(const Node& node) {
  std::vector<std::size_t> steps(node.inputs.size());
  std::ranges::transform(node.inputs, steps.begin(),
                         [](const NodePtr& input) { return input->is_materialized ? 1 : input->steps; });
  if (constexpr std::size_t most = Concatenation::max_fused_inputs; steps.size() > most) {
    std::ranges::nth_element(steps, steps.begin() + most, std::greater{});
    steps.resize(most);
  }
  return std::accumulate(steps.begin(), steps.end(), std::size_t{0});
}

/// Marks a fusable node as materialized if fusing it into its dependents would make their programs too long.
void decide_whether_to_materialize(Node& node) {
  node.steps += steps_of_inputs(node);
  for (const NodePtr& input : node.inputs) {
    if (!input->is_materialized) node.max_exact_steps = std::max(node.max_exact_steps, input->max_exact_steps);
  }
  // The estimate counts shared nodes twice. The exact count needs a trial fusion, which is done only when the estimate
  // has doubled, so that a long chain stays cheap to build.
  if (node.steps < 32 || node.steps < 2 * node.max_exact_steps) return;
  const FusedExpression fused = fuse(node, node.dtype);
  // Fusion repeats a node for each view of it, and in an iterated stencil the number of views grows without bound.
  node.is_materialized = fused.visits > max_steps || fused.visits > 3 * fused.nodes + 32;
  node.steps = node.max_exact_steps = node.is_materialized ? 1 : fused.visits;
}

}  // namespace

Node::Node(Operation given_operation, DType type, Grid chunks, std::vector<NodePtr> operands)
    : operation{std::move(given_operation)},
      dtype{type},
      grid{std::move(chunks)},
      shape{shape_of(grid)},
      inputs{std::move(operands)} {}

// Frees the inputs iteratively, because a user's loop can build a chain that is too long for recursion.
Node::~Node() {
  while (!inputs.empty()) {
    const NodePtr last = std::move(inputs.back());
    inputs.pop_back();
    if (last.use_count() == 1) inputs.insert(inputs.end(), last->inputs.begin(), last->inputs.end());
  }
}

array::Array make_array(Operation operation, DType dtype, Grid grid, std::vector<NodePtr> inputs) {
  auto node = std::make_shared<Node>(std::move(operation), dtype, std::move(grid), std::move(inputs));
  static_cast<void>(element_count(node->shape));
  check_chunk_count(node->shape, chunk_counts(node->grid));
  materialize_iterated_stencils(*node);
  node->is_piecewise = node->is_fusable() && is_piecewise(*node);
  if (node->is_fusable())
    decide_whether_to_materialize(*node);
  else
    node->is_materialized = true;
  return ArrayAccess::array(std::move(node));
}

}  // namespace weft::detail::arrays
