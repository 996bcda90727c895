#include "array/operations/reshape.hpp"

#include <algorithm>

#include "array/execution/moves.hpp"
#include "array/graph/rearranged.hpp"

namespace weft::detail::arrays {
namespace {

/// Each chunk has the elements of the input's chunk with the same number.
class Reshape final : public ChunkOperation {
 public:
  [[nodiscard]] TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Node& input = *node.inputs[0];
    const Shape shape = box_of(node.grid, index).shape;
    const bool is_on_gpu = planner.is_made_on_gpu(input);
    return planner.add({.inputs = {planner.chunk(input, chunk_index(input.grid, chunk_number(node.grid, index)))},
                        .result_bytes = bytes_in(shape, node.dtype),
                        .uses_gpu = is_on_gpu,
                        .stays_on_gpu = is_on_gpu},
                       [shape](const Client& client, const std::vector<Future<Block>>& blocks) {
                         return client.submit(reshape_block, blocks[0], shape);
                       });
  }
  [[nodiscard]] bool is_made_on_gpu(const Node& node, ChunkPlanner& planner) const override {
    return planner.is_made_on_gpu(*node.inputs[0]);
  }
};

/// Neighbouring axes of the old shape and of the new one that hold the same elements.
struct Group {
  std::vector<std::size_t> from{};
  std::vector<std::size_t> to{};
};

/// Divides two shapes of one size into the smallest groups. Axes of length 1 are in none.
std::vector<Group> groups_of(const Shape& from, const Shape& to) {
  std::vector<Group> groups;
  std::int64_t from_size = 1, to_size = 1;
  for (std::size_t i = 0, j = 0; i < from.size() || j < to.size();) {
    const bool takes_old = i < from.size() && from_size <= to_size;
    const std::size_t axis = takes_old ? i++ : j++;
    const std::int64_t length = (takes_old ? from : to)[axis];
    if (length == 1) continue;
    if (from_size == to_size) groups.emplace_back();
    (takes_old ? groups.back().from : groups.back().to).push_back(axis);
    (takes_old ? from_size : to_size) *= length;
  }
  return groups;
}

Grid chunks_on(const Grid& grid, const std::vector<std::size_t>& axes) {
  Grid chunks;
  for (const std::size_t axis : axes) chunks.push_back(grid[axis]);
  return chunks;
}

/// Whether each chunk is one range of the elements in C order: single indices, then any chunks, then whole axes.
bool is_contiguous(const Grid& grid) {
  const auto first_long = std::ranges::find_if(grid, [](const AxisChunks& chunks) { return chunks.longest() > 1; });
  return first_long == grid.end() ||
         std::all_of(first_long + 1, grid.end(), [](const AxisChunks& chunks) { return chunks.count() == 1; });
}

/// The largest contiguous chunks of up to `elements` elements.
Grid contiguous_grid(const Shape& shape, std::int64_t elements) {
  const Shape strides = strides_of(shape);
  Grid grid;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    grid.push_back(AxisChunks::regular(shape[axis], std::max<std::int64_t>(elements / strides[axis], 1)));
  return grid;
}

/// The ranges in C order of the chunks of a contiguous grid.
AxisChunks flattened(const Grid& grid) {
  const Shape shape = shape_of(grid), strides = strides_of(shape), counts = chunk_counts(grid);
  check_chunk_count(shape, counts);
  std::vector<std::int64_t> bounds;
  Shape index = repeated(grid.size(), 0);
  do {
    bounds.push_back(dot(box_of(grid, index).start, strides));
  } while (advance(index, counts));
  bounds.push_back(element_count(shape));
  return AxisChunks{std::move(bounds)};
}

/// Reshapes an array, each of whose groups has a single axis on at least one side.
array::Array merged_and_split(const array::Array& x, const Shape& shape, const std::vector<Group>& groups) {
  Grid from = without_empty_chunks(ArrayAccess::node(x)->grid), to;
  for (const std::int64_t length : shape) to.push_back(AxisChunks::whole(length));
  for (const Group& group : groups) {
    if (group.to.size() == 1) {
      Grid chunks = chunks_on(from, group.from);
      if (!is_contiguous(chunks))
        chunks = contiguous_grid(shape_of(chunks), static_cast<std::int64_t>(largest_chunk(chunks)));
      for (std::size_t i = 0; i < chunks.size(); ++i) from[group.from[i]] = chunks[i];
      to[group.to[0]] = flattened(chunks);
    } else {
      const Grid chunks = contiguous_grid(shape_of(chunks_on(to, group.to)), from[group.from[0]].longest());
      for (std::size_t i = 0; i < chunks.size(); ++i) to[group.to[i]] = chunks[i];
      from[group.from[0]] = flattened(chunks);
    }
  }
  if (std::ranges::any_of(groups, [](const Group& group) { return group.from.size() != group.to.size(); })) {
    return make_array(std::make_shared<Reshape>(), x.dtype(), std::move(to),
                      {ArrayAccess::node(with_grid(x, std::move(from)))});
  }
  // Only axes of length 1 come and go, so the result can be fused.
  View view(x.ndim());
  for (const Group& group : groups) view[group.from[0]] = {static_cast<std::int64_t>(group.to[0]), 0, 1};
  return make_array(ViewOf{std::move(view)}, x.dtype(), std::move(to), {ArrayAccess::node(x)});
}

}  // namespace

array::Array reshaped(const array::Array& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  if (x.size() == 0) return zeros_in(grid_for(shape, {}, x.dtype()), x.dtype());
  const std::vector<Group> groups = groups_of(x.shape(), shape);
  if (std::ranges::all_of(groups, [](const Group& group) { return group.from.size() == 1 || group.to.size() == 1; }))
    return merged_and_split(x, shape, groups);
  // Where several axes become several others, as from (6, 4) to (4, 6), the two shapes may share no small chunks. So
  // those axes are merged first, and split afterwards.
  Shape between;
  for (const Group& group : groups) {
    for (const std::size_t axis : group.to) {
      if (group.from.size() > 1 && axis != group.to[0])
        between.back() *= shape[axis];
      else
        between.push_back(shape[axis]);
    }
  }
  return reshaped(reshaped(x, between), shape);
}

}  // namespace weft::detail::arrays
