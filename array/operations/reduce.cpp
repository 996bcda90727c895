#include "array/operations/reduce.hpp"

#include "array/operations/merge_tree.hpp"

namespace weft::detail::arrays {
namespace {

bool contains(const Shape& axes, std::size_t axis) {
  return std::ranges::count(axes, static_cast<std::int64_t>(axis)) != 0;
}

/// Reduces each chunk of the input by a fused task, and merges the states in a tree.
class ReduceOperation final : public ChunkOperation {
 public:
  explicit ReduceOperation(Reduce reduce) : reduce_{std::move(reduce)} {}

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Node& input = *node.inputs[0];
    const Finalizer finalizer{node.dtype, box_of(node.grid, index).shape, reduce_.divisor, reduce_.takes_sqrt};
    Shape first, counts;  // The range of the input's chunks that are reduced into this chunk.
    for (std::size_t axis = 0, result_axis = 0; axis < input.grid.size(); ++axis) {
      const bool is_reduced = contains(reduce_.axes, axis);
      first.push_back(is_reduced ? 0 : index[result_axis]);
      counts.push_back(is_reduced ? input.grid[axis].count() : 1);
      if (!is_reduced || reduce_.keepdims) ++result_axis;
    }
    if (element_count(counts) == 1)
      return planner.reduce(input, box_of(input.grid, first), reduce_.reduction, reduce_.axes, finalizer);

    std::vector<TaskId> states;
    Shape offset = repeated(counts.size(), 0);
    do {
      Shape chunk = first;
      for (std::size_t axis = 0; axis < chunk.size(); ++axis) chunk[axis] += offset[axis];
      states.push_back(planner.reduce(input, box_of(input.grid, chunk), reduce_.reduction, reduce_.axes, std::nullopt));
    } while (advance(offset, counts));
    return merge_reduction(planner, reduce_.reduction, std::move(states), finalizer);
  }

 private:
  Reduce reduce_;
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
  return make_array(std::make_shared<ReduceOperation>(std::move(operation)), dtype, std::move(grid), {input});
}

}  // namespace weft::detail::arrays
