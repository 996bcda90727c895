#include "array/plan/planner.hpp"

#include <utility>

namespace weft::detail::arrays {

Planner::Planner(const Client& client, std::vector<array::Array> arrays)
    : arrays_{std::move(arrays)},
      clients_{client},
      plan_{make_plan(arrays_, {.uses_gpus = clients_.uses_gpus(), .is_durable = clients_.is_durable()})} {}

void Planner::submit(const OnSubmitted& on_submitted) && {
  std::unordered_multimap<TaskId, std::pair<std::size_t, std::int64_t>> destinations;
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    const std::int64_t count = element_count(chunk_counts(ArrayAccess::node(arrays_[array])->grid));
    for (std::int64_t number = 0; number < count; ++number)
      destinations.emplace(plan_->results[destinations.size()], std::pair{array, number});
  }

  TaskGraph& graph = plan_->graph;
  PerTask<std::uint32_t> reads_left = count_reads(graph, plan_->order);
  PerTask<Future<Block>> futures{graph};
  for (const TaskId id : plan_->order) {
    const PlannedTask task = std::exchange(graph[id], {});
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
