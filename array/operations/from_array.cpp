#include "array/operations/from_array.hpp"

#include "array/execution/tasks.hpp"

namespace weft::detail::arrays {

TaskId FromArray::plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const {
  const Box box = box_of(node.grid, index);
  return planner.add({.result_bytes = bytes_in(box.shape, node.dtype)}, [this, box](const Client& client, const auto&) {
    // A checkpoint would gain nothing from the chunk, since the program has the values in every run.
    return client.with({.durable = false}).submit(identity_block, slice_block(values_, box));
  });
}

}  // namespace weft::detail::arrays
