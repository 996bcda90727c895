#include "array/operations/merge_tree.hpp"

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/tasks.hpp"

namespace weft::detail::arrays {

TaskId merge_reduction(ChunkPlanner& planner, Reduction reduction, std::vector<TaskId> states,
                       const Finalizer& finalizer) {
  const double state_bytes =
      static_cast<double>(element_count(finalizer.shape)) * static_cast<double>(state_size(reduction));
  const auto merge = [&](std::vector<TaskId> parts, const std::optional<Finalizer>& last) {
    const double bytes = last ? bytes_in(last->shape, last->dtype) : state_bytes;
    return planner.add({.inputs = std::move(parts), .result_bytes = bytes, .is_checkpointed = true},
                       [reduction, last](const Client& client, const std::vector<Future<Block>>& inputs) {
                         return client.submit(merge_states, reduction, last, inputs);
                       });
  };
  states = merge_in_groups(std::move(states), fan_in_for(state_bytes),
                           [&](std::vector<TaskId> parts) { return merge(std::move(parts), std::nullopt); });
  return merge(std::move(states), finalizer);
}

}  // namespace weft::detail::arrays
