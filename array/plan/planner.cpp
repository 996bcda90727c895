#include "array/plan/planner.hpp"

#include <utility>

#include "array/plan/task_order.hpp"

namespace weft::detail::arrays {

Planner::Planner(const Client& client, std::vector<array::Array> arrays)
    : arrays_{std::move(arrays)}, clients_{client}, builder_{graph_, clients_.uses_gpus()} {}

void Planner::submit(const OnSubmitted& on_submitted) && {
  std::vector<const Node*> nodes;
  nodes.reserve(arrays_.size());
  for (const array::Array& array : arrays_) nodes.push_back(ArrayAccess::node(array).get());
  const std::vector<TaskId> results = builder_.build(nodes);

  std::unordered_multimap<TaskId, std::pair<std::size_t, std::int64_t>> destinations;
  for (std::size_t array = 0; array < nodes.size(); ++array) {
    const std::int64_t count = element_count(chunk_counts(nodes[array]->grid));
    for (std::int64_t number = 0; number < count; ++number)
      destinations.emplace(results[destinations.size()], std::pair{array, number});
  }

  const std::vector<TaskId> order = order_tasks(graph_, results);
  PerTask<std::uint32_t> reads_left{graph_};
  for (const TaskId id : order) {
    for (const TaskId input : graph_.inputs(id)) ++reads_left[input];
  }
  PerTask<Future<Block>> futures{graph_};
  for (const TaskId id : order) {
    const PlannedTask task = std::exchange(graph_[id], {});
    std::vector<Future<Block>> inputs;
    inputs.reserve(task.request.inputs.size());
    for (const TaskId input : task.request.inputs)
      inputs.push_back(--reads_left[input] == 0 ? std::exchange(futures[input], {}) : futures[input]);
    Future<Block> future = task.submit(clients_.for_task(task.request, task.is_result), inputs);
    for (auto [place, end] = destinations.equal_range(id); place != end; ++place)
      on_submitted(place->second.first, place->second.second, future);
    if (reads_left[id] != 0) futures[id] = std::move(future);
  }
}

}  // namespace weft::detail::arrays
