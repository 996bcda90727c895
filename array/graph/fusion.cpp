#include "array/graph/fusion.hpp"

#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "array/base/segments.hpp"
#include "array/math/philox.hpp"

namespace weft::detail::arrays {
namespace {

/// The map that applies `inner` to the indices that `outer` gives in a loop over `box`.
AxisMap composed(const AxisMap& inner, const AxisMap& outer, const Box& box) {
  if (outer.axis == AxisMap::none) return {.start = inner.position(outer.start)};
  if (!inner.runs && !outer.runs) return {outer.axis, inner.position(outer.start), inner.step * outer.step};
  if (inner.start == 0 && inner.step == 1) return outer;
  const std::int64_t start = box.start[outer.axis], stop = start + box.shape[outer.axis];
  Runs runs;
  const auto add = [&](const Run& run, std::int64_t inner_step) {
    append(runs, {run.begin, run.end, inner.position(run.first), run.length() == 1 ? 1 : inner_step * run.step});
  };
  if (inner.runs) {
    const auto inner_run_at = [&](std::int64_t index) {
      const Run& run = *run_at(*inner.runs, index);
      return std::pair{run.begin, run.length()};
    };
    for_each_run_in_parts(outer, start, stop, inner_run_at, [&](const Run& run, std::int64_t begin, std::int64_t) {
      add(run, run_at(*inner.runs, begin)->step);
    });
  } else {
    for_each_run(outer, start, stop, [&](const Run& run) { add(run, inner.step); });
  }
  return AxisMap::along(outer.axis, std::move(runs));
}

View composed(const View& inner, const View& outer, const Box& box) {
  View view;
  view.reserve(inner.size());
  for (const AxisMap& map : inner)
    view.push_back(composed(map, map.axis == AxisMap::none ? AxisMap{} : outer[map.axis], box));
  return view;
}

/// The map that follows `runs` from `start` to `stop`, and stays at a position that they read where they leave gaps.
AxisMap with_gaps_filled(std::int64_t axis, const Runs& runs, std::int64_t start, std::int64_t stop) {
  Runs filled;
  for (const Run& run : runs) {
    append(filled, {start, run.begin, run.first, 0});
    append(filled, run);
    start = run.end;
  }
  append(filled, {start, stop, runs.back().last(), 0});
  return AxisMap::along(axis, std::move(filled));
}

/// The map that gives 1 within `runs` and 0 elsewhere, from `start` to `stop`.
AxisMap indicator_of(std::int64_t axis, const Runs& runs, std::int64_t start, std::int64_t stop) {
  Runs indicator;
  for (const Run& run : runs) {
    append(indicator, {start, run.begin, 0, 0});
    append(indicator, {run.begin, run.end, 1, 0});
    start = run.end;
  }
  append(indicator, {start, stop, 0, 0});
  return AxisMap::along(axis, std::move(indicator));
}

/// The view of an operand of the shape `operand` that is broadcast against the result, whose view is `outer`.
View broadcast(const Shape& operand, const View& outer) {
  View view{outer.end() - static_cast<std::ptrdiff_t>(operand.size()), outer.end()};
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) view[axis] = {};
  }
  return view;
}

/// Whether two of these views of an array of this shape follow the same axes of the loop, and fix none of the array's.
bool has_parallel_views(const Shape& shape, const std::map<View, std::uint16_t>& views) {
  std::set<std::vector<std::int64_t>> seen;
  for (const auto& [view, step] : views) {
    std::vector<std::int64_t> axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) axes.push_back(view[axis].axis);
    }
    if (std::ranges::count(axes, AxisMap::none) == 0 && !seen.insert(std::move(axes)).second) return true;
  }
  return false;
}

/// Builds the program of one node. Until `assign_registers` runs, the operands of a step are numbers of steps and not
/// of registers.
class ProgramBuilder {
 public:
  ProgramBuilder(const Node& root, const Box& box) : root_{root}, box_{box} {}

  FusedExpression run(DType dtype) && {
    const std::uint16_t last = visit(root_, identity_view(root_.shape));
    if (dtype != root_.dtype) add({Op::cast, root_.dtype, dtype, 0, last, last, last});
    assign_registers();
    result_.nodes += step_by_view_.size();
    return std::move(result_);
  }

  std::unordered_set<const Node*> nodes_read_at_several_offsets() && {
    visit(root_, identity_view(root_.shape));
    std::unordered_set<const Node*> nodes;
    for (const auto& [node, views] : step_by_view_) {
      if (views.size() > 1 && has_parallel_views(node->shape, views)) nodes.insert(node);
    }
    return nodes;
  }

 private:
  std::uint16_t visit(const Node& node, const View& view) {
    std::map<View, std::uint16_t>& known = step_by_view_[&node];
    if (const auto found = known.find(view); found != known.end()) return found->second;
    ++result_.visits;
    result_.most_views = std::max(result_.most_views, known.size() + 1);
    return known[view] = emit(node, view);
  }

  std::uint16_t emit(const Node& node, const View& view) {
    if (&node == &root_ ? !node.is_fusable() : node.is_materialized.load())
      return add_leaf(Op::load, Leaf::Kind::blocks, node, view);
    if (const auto* constant = node.as<Constant>())
      return add({.op = Op::constant, .type = node.dtype, .result = node.dtype, .word = constant->bytes});
    // An empty box lies in no run and in no concatenated input, and its program never runs.
    if (&node == &root_ && node.is_piecewise && element_count(box_.shape) == 0)
      return add({.op = Op::constant, .type = node.dtype, .result = node.dtype});
    if (const auto* view_of = node.as<ViewOf>()) return visit(*node.inputs[0], composed(view_of->view, view, box_));
    if (const auto* joined = node.as<Concatenation>()) return add_concatenation(*joined, node, view);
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

  /// Most loops stay within one input. For a loop that reaches a few, each is computed throughout, and `where` picks.
  std::uint16_t add_concatenation(const Concatenation& joined, const Node& node, View view) {
    const AxisMap map = view[joined.axis];
    const bool is_fixed = map.axis == AxisMap::none;
    const std::int64_t start = is_fixed ? 0 : box_.start[map.axis], stop = is_fixed ? 1 : start + box_.shape[map.axis];
    std::map<std::int64_t, Runs> runs_by_input;
    const auto input_at = [&](std::int64_t position) { return joined.inputs.part_at(position); };
    for_each_run_in_parts(map, start, stop, input_at, [&](const Run& run, std::int64_t first, std::int64_t) {
      runs_by_input[joined.inputs.chunk_at(first)].push_back({run.begin, run.end, run.first - first, run.step});
    });
    if (runs_by_input.size() > Concatenation::max_fused_inputs) {
      // Smaller boxes do fuse the inputs, so their steps count.
      result_.visits += node.steps;
      if (step_by_view_[&node].empty()) result_.nodes += node.steps;
      return add_leaf(Op::load, Leaf::Kind::blocks, node, view);
    }
    std::optional<std::uint16_t> chosen;
    for (const auto& [input, runs] : runs_by_input) {
      view[joined.axis] = is_fixed ? AxisMap{.start = runs[0].first} : with_gaps_filled(map.axis, runs, start, stop);
      const std::uint16_t values = visit(*node.inputs[input], view);
      chosen = !chosen ? values
                       : add({Op::where, node.dtype, node.dtype, 0,
                              add_mask(node, indicator_of(map.axis, runs, start, stop)), values, *chosen});
    }
    return chosen.value_or(0);
  }

  /// Adds steps that give true wherever `indicator` gives 1.
  std::uint16_t add_mask(const Node& node, const AxisMap& indicator) {
    result_.program.leaves.push_back({Leaf::Kind::positions, DType::int64, {2}, {indicator}});
    result_.leaves.push_back(&node);
    const std::uint16_t index =
        add({.op = Op::index, .type = DType::int64, .result = DType::int64, .word = result_.leaves.size() - 1});
    return add({Op::cast, DType::int64, DType::boolean, 0, index, index, index});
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
  const Box& box_;
  std::map<const Node*, std::map<View, std::uint16_t>> step_by_view_;
  FusedExpression result_;
};

}  // namespace

FusedExpression fuse(const Node& root, DType dtype) {
  return fuse(root, dtype, {repeated(root.shape.size(), 0), root.shape});
}

FusedExpression fuse(const Node& root, DType dtype, const Box& box) { return ProgramBuilder{root, box}.run(dtype); }

std::unordered_set<const Node*> nodes_read_at_several_offsets(const Node& root) {
  const Box box{repeated(root.shape.size(), 0), root.shape};
  return ProgramBuilder{root, box}.nodes_read_at_several_offsets();
}

}  // namespace weft::detail::arrays
