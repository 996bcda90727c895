#pragma once

#include "array/execution/common/loops.hpp"
#include "array/graph/chunk_operation.hpp"

/// Helps to plan a task that runs several fused loops along one axis.
namespace weft::detail::arrays {

/// The box that is like `box`, but reaches from `start` to `stop` on one axis.
[[nodiscard]] inline Box with_range(Box box, std::int64_t axis, std::int64_t start, std::int64_t stop) {
  box.start[axis] = start;
  box.shape[axis] = stop - start;
  return box;
}

[[nodiscard]] inline std::vector<TaskId> inputs_of(const std::vector<FusedLoop>& loops) {
  std::vector<TaskId> inputs;
  for (const FusedLoop& loop : loops) inputs.insert(inputs.end(), loop.inputs.begin(), loop.inputs.end());
  return inputs;
}

/// What the task is sent.
[[nodiscard]] inline std::vector<Loop> loops_of(const std::vector<FusedLoop>& planned) {
  std::vector<Loop> loops;
  loops.reserve(planned.size());
  for (const FusedLoop& loop : planned) loops.push_back({loop.spec(), loop.inputs.size()});
  return loops;
}

}  // namespace weft::detail::arrays
