#include "array/graph/fusion.hpp"

#include <array>
#include <map>
#include <numeric>

#include "array/math/philox.hpp"

namespace weft::detail::arrays {
namespace {

/// The view that applies `inner` to the indices that `outer` gives.
View composed(const View& inner, const View& outer) {
  View view;
  for (const AxisMap& map : inner) {
    const AxisMap via = map.axis == AxisMap::none ? AxisMap{} : outer[map.axis];
    view.push_back({via.axis, map.start + map.step * via.start, map.step * via.step});
  }
  return view;
}

/// The view of an operand of the shape `operand` that is broadcast against the result, whose view is `outer`.
View broadcast(const Shape& operand, const View& outer) {
  View view{outer.end() - static_cast<std::ptrdiff_t>(operand.size()), outer.end()};
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) view[axis] = {};
  }
  return view;
}

/// Builds the program of one node. Until `assign_registers` runs, the operands of a step are numbers of steps and not
/// of registers.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(const Node& root) : root_{root} {}

  FusedExpression run(DType dtype) && {
    const std::uint16_t last = visit(root_, identity_view(root_.shape));
    if (dtype != root_.dtype) add({Op::cast, root_.dtype, dtype, 0, last, last, last});
    assign_registers();
    result_.nodes = step_by_view_.size();
    return std::move(result_);
  }

 private:
  std::uint16_t visit(const Node& node, const View& view) {
    std::map<View, std::uint16_t>& known = step_by_view_[&node];
    if (const auto found = known.find(view); found != known.end()) return found->second;
    ++result_.visits;
    return known[view] = emit(node, view);
  }

  std::uint16_t emit(const Node& node, const View& view) {
    if (&node == &root_ ? !node.is_fusable() : node.is_materialized)
      return add_leaf(Op::load, Leaf::Kind::blocks, node, view);
    if (const auto* constant = node.as<Constant>())
      return add({.op = Op::constant, .type = node.dtype, .result = node.dtype, .word = constant->bytes});
    if (const auto* view_of = node.as<ViewOf>()) return visit(*node.inputs[0], composed(view_of->view, view));
    if (const auto* elementwise = node.as<Elementwise>()) return add_operation(elementwise->op, node, view);
    if (node.as<SourceInfo>()) return add_leaf(Op::load, Leaf::Kind::file, node, view);
    return add_leaf(node.as<Random>() ? Op::random : Op::index, Leaf::Kind::positions, node, view);
  }

  std::uint16_t add_operation(Op op, const Node& node, const View& view) {
    // The operand with the most steps is evaluated first, which keeps the number of live registers low.
    std::vector<std::size_t> order(node.inputs.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return node.inputs[i]->steps; });
    std::array<std::uint16_t, 3> operands{};
    for (const std::size_t i : order) operands.at(i) = visit(*node.inputs[i], broadcast(node.inputs[i]->shape, view));
    for (std::size_t i = order.size(); i < operands.size(); ++i) operands.at(i) = operands[0];
    return add({op, node.inputs.back()->dtype, node.dtype, 0, operands[0], operands[1], operands[2]});
  }

  std::uint16_t add_leaf(Op op, Leaf::Kind kind, const Node& node, const View& view) {
    Leaf& leaf = result_.program.leaves.emplace_back(Leaf{kind, node.dtype, node.shape, view});
    if (kind == Leaf::Kind::file) leaf.file = *node.as<SourceInfo>();
    if (op == Op::random) {
      const philox::Stream stream = philox::stream_of(node.as<Random>()->seed);
      leaf.key = stream.key;
      leaf.first = stream.first_counter;
    }
    result_.leaves.push_back(&node);
    return add({.op = op, .type = node.dtype, .result = node.dtype, .word = result_.leaves.size() - 1});
  }

  std::uint16_t add(const Step& step) {
    result_.program.steps.push_back(step);
    return static_cast<std::uint16_t>(result_.program.steps.size() - 1);
  }

  void assign_registers() {
    std::vector<Step>& steps = result_.program.steps;
    std::vector<std::size_t> last_use(steps.size());
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (steps[i].op >= Op::cast) last_use[steps[i].x] = last_use[steps[i].y] = last_use[steps[i].z] = i;
    }
    std::vector<std::uint16_t> free_registers;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (free_registers.empty()) free_registers.push_back(result_.program.registers++);
      steps[i].out = free_registers.back();
      free_registers.pop_back();
      if (steps[i].op < Op::cast) continue;
      for (std::uint16_t* operand : {&steps[i].x, &steps[i].y, &steps[i].z}) {
        if (last_use[*operand] == i) {
          last_use[*operand] = 0;
          free_registers.push_back(steps[*operand].out);
        }
        *operand = steps[*operand].out;
      }
    }
  }

  const Node& root_;
  std::map<const Node*, std::map<View, std::uint16_t>> step_by_view_;
  FusedExpression result_;
};

}  // namespace

FusedExpression fuse(const Node& root, DType dtype) { return ProgramBuilder{root}.run(dtype); }

}  // namespace weft::detail::arrays
