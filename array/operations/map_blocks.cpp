#include "array/operations/map_blocks.hpp"

namespace weft::detail::arrays {

TaskId MapBlocks::plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const {
  const Node& first = *node.inputs[0];
  // The options may arrange the chunks along other axes, so they are matched by their numbers.
  const std::int64_t number = chunk_number(node.grid, index);
  TaskRequest request{.result_bytes = bytes_in(box_of(node.grid, index).shape, node.dtype), .is_user_code = true};
  for (const NodePtr& input : node.inputs)
    request.inputs.push_back(planner.chunk(*input, chunk_index(first.grid, number)));
  return planner.add(std::move(request), [this, &first, number](const Client& client, const auto& blocks) {
    const Shape location = chunk_index(first.grid, number);
    return task_(client, blocks, {location, chunk_counts(first.grid), box_of(first.grid, location).start, first.shape});
  });
}

}  // namespace weft::detail::arrays
