#include "array/operations/reduce.hpp"

#include "array/operations/merge_tree.hpp"
#include "array/operations/thin_chunks.hpp"

namespace weft::detail::arrays {
namespace {

bool contains(const Shape& axes, std::size_t axis) {
  return std::ranges::count(axes, static_cast<std::int64_t>(axis)) != 0;
}

/// The boxes that tasks reduce. These are the input's chunks, but several together if each would give nearly as many
/// states as it has elements. The reductions whose tasks may be in stored checkpoints keep one task for each chunk.
Grid boxes_for(const Node& input, const Reduce& reduce) {
  if (reduce.reduction <= Reduction::integer_maximum || reduce.axes.empty()) return input.grid;
  constexpr std::int64_t elements_per_state = 64;
  const std::int64_t first = std::ranges::min(reduce.axes);
  std::int64_t rows = elements_per_state;
  for (const std::int64_t axis : reduce.axes) {
    if (axis != first) rows /= std::max<std::int64_t>(1, input.grid[axis].longest());
  }
  return join_thin_chunks(input.grid, first, rows, input.dtype);
}

/// Reduces each box of the input by a fused task, and merges the states in a tree.
class ReduceOperation final : public ChunkOperation {
 public:
  ReduceOperation(Reduce reduce, const Node& input) : reduce_{std::move(reduce)}, boxes_{boxes_for(input, reduce_)} {}

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Node& input = *node.inputs[0];
    const Finalizer finalizer{node.dtype, box_of(node.grid, index).shape, reduce_.divisor, reduce_.takes_sqrt};
    Shape first, counts;  // The range of the boxes that are reduced into this chunk.
    for (std::size_t axis = 0, result_axis = 0; axis < boxes_.size(); ++axis) {
      const bool is_reduced = contains(reduce_.axes, axis);
      first.push_back(is_reduced ? 0 : index[result_axis]);
      counts.push_back(is_reduced ? boxes_[axis].count() : 1);
      if (!is_reduced || reduce_.keepdims) ++result_axis;
    }
    if (element_count(counts) == 1)
      return planner.reduce(input, box_of(boxes_, first), reduce_.reduction, reduce_.axes, finalizer);

    std::vector<TaskId> states;
    Shape offset = repeated(counts.size(), 0);
    do {
      Shape chunk = first;
      for (std::size_t axis = 0; axis < chunk.size(); ++axis) chunk[axis] += offset[axis];
      states.push_back(planner.reduce(input, box_of(boxes_, chunk), reduce_.reduction, reduce_.axes, std::nullopt));
    } while (advance(offset, counts));
    return merge_reduction(planner, reduce_.reduction, std::move(states), finalizer);
  }

 private:
  Reduce reduce_;
  Grid boxes_;
};

}  // namespace

array::Array reduce(const array::Array& x, Reduce operation, DType dtype) {
  operation.axes = normalize_axes(operation.axes, x.shape());
  const NodePtr& input = ArrayAccess::node(x);
  Grid grid;
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    if (!contains(operation.axes, axis))
      grid.push_back(input->grid[axis]);
    else if (operation.keepdims)
      grid.push_back(AxisChunks::whole(1));
  }
  return make_array(std::make_shared<ReduceOperation>(std::move(operation), *input), dtype, std::move(grid), {input});
}

}  // namespace weft::detail::arrays
