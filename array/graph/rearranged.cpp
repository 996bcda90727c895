#include "array/graph/rearranged.hpp"

namespace weft::detail::arrays {

array::Array with_grid(const array::Array& x, Grid grid) {
  const NodePtr& node = ArrayAccess::node(x);
  if (grid == node->grid) return ArrayAccess::array(node);
  return make_array(ViewOf{identity_view(x.shape())}, x.dtype(), std::move(grid), {node});
}

array::Array read_through(const array::Array& x, std::size_t axis, Runs runs, AxisChunks chunks) {
  const NodePtr& node = ArrayAccess::node(x);
  Grid grid = node->grid;
  grid[axis] = std::move(chunks);
  if (element_count(shape_of(grid)) == 0) return zeros_in(std::move(grid), x.dtype());
  View view = identity_view(x.shape());
  view[axis] = AxisMap::along(static_cast<std::int64_t>(axis), std::move(runs));
  return make_array(ViewOf{std::move(view)}, x.dtype(), std::move(grid), {node});
}

array::Array joined(std::vector<NodePtr> parts, std::size_t axis, Grid grid) {
  const DType dtype = parts.at(0)->dtype;
  if (element_count(shape_of(grid)) == 0) return zeros_in(std::move(grid), dtype);
  std::erase_if(parts, [&](const NodePtr& part) { return part->shape[axis] == 0; });
  if (parts.size() == 1) return with_grid(ArrayAccess::array(parts[0]), std::move(grid));
  std::vector<std::int64_t> bounds{0};
  for (const NodePtr& part : parts) bounds.push_back(bounds.back() + part->shape[axis]);
  return make_array(Concatenation{axis, AxisChunks{std::move(bounds)}}, dtype, std::move(grid), std::move(parts));
}

array::Array zeros_in(Grid grid, DType dtype) { return make_array(Constant{0}, dtype, std::move(grid)); }

}  // namespace weft::detail::arrays
