#include "array/node.hpp"

#include "array/compiler.hpp"

namespace weft::detail::arrays {
namespace {

/// A longer program gains nothing from being one, and travels with every task.
constexpr std::size_t max_steps = 1000;

void decide_on_storing(Node& node) {
  for (const NodePtr& input : node.inputs) {
    node.steps += input->steps;
    node.steps_counted = std::max(node.steps_counted, input->steps_counted);
  }
  // The estimate counts shared nodes twice. Correcting it only when it has doubled keeps a long chain cheap to build.
  if (node.steps < 32 || node.steps < 2 * node.steps_counted) return;
  const Compiled compiled = compile(node, node.dtype);
  // Fusion repeats a node for each way in which it is sliced, which in a stencil's loop grows without bound.
  node.is_stored = compiled.visits > max_steps || compiled.visits > 3 * compiled.nodes + 32;
  node.steps = node.steps_counted = node.is_stored ? 1 : compiled.visits;
}

}  // namespace

Node::Node(Recipe how, DType type, Grid chunks, std::vector<NodePtr> operands)
    : recipe{std::move(how)},
      dtype{type},
      grid{std::move(chunks)},
      shape{shape_of(grid)},
      inputs{std::move(operands)} {}

// A loop can make a chain that is too long to be freed by recursion.
Node::~Node() {
  while (!inputs.empty()) {
    const NodePtr last = std::move(inputs.back());
    inputs.pop_back();
    if (last.use_count() == 1) inputs.insert(inputs.end(), last->inputs.begin(), last->inputs.end());
  }
}

array::Array make_array(Recipe recipe, DType dtype, Grid grid, std::vector<NodePtr> inputs) {
  auto node = std::make_shared<Node>(std::move(recipe), dtype, std::move(grid), std::move(inputs));
  static_cast<void>(count_of(node->shape));
  expect_few_chunks(node->shape, counts_of(node->grid));
  if (node->is_fusable())
    decide_on_storing(*node);
  else
    node->is_stored = true;
  return Inside::array(std::move(node));
}

View plain_view(const Shape& shape) {
  View view;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    view.push_back(shape[axis] == 1 ? Along{} : Along{static_cast<std::int64_t>(axis), 0, 1});
  return view;
}

}  // namespace weft::detail::arrays
