#include "array/plan/plan.hpp"

#include <algorithm>

#include "array/plan/task_order.hpp"

namespace weft::detail::arrays {
namespace {

std::vector<const Node*> nodes_of(const std::vector<array::Array>& arrays) {
  std::vector<const Node*> nodes;
  nodes.reserve(arrays.size());
  for (const array::Array& array : arrays) nodes.push_back(ArrayAccess::node(array).get());
  return nodes;
}

/// The states of reductions are left out: they take little, and results that advance together each need theirs.
double peak_of_chunks(const Plan& plan) {
  return peak_bytes(plan.graph, plan.order, [](const PlannedTask& task) { return !task.request.is_checkpointed; });
}

/// How many more bytes workers may hold so that files are read once. To read a file again is cheaper than to spill it.
double allowance_for_file_chunks(const Plan& plan) {
  double largest = 0;
  for (const TaskId task : plan.order) {
    if (plan.graph[task].is_file_chunk) largest = std::max(largest, plan.graph[task].request.result_bytes);
  }
  return std::max(0x1p25, 12 * largest);
}

}  // namespace

Plan::Plan(const std::vector<array::Array>& arrays, std::shared_ptr<FileSharing> shared_files, bool uses_gpus)
    : files{std::move(shared_files)},
      builder{graph, *files, uses_gpus},
      results{builder.build(nodes_of(arrays))},
      order{order_tasks(graph, results)} {}

std::unique_ptr<Plan> make_plan(const std::vector<array::Array>& arrays, PlanOptions options) {
  const auto files = std::make_shared<FileSharing>();
  auto separate = std::make_unique<Plan>(arrays, files, options.uses_gpus);
  if (options.is_durable || !files->choose()) return separate;
  auto shared = std::make_unique<Plan>(arrays, files, options.uses_gpus);
  if (peak_of_chunks(*shared) > peak_of_chunks(*separate) + allowance_for_file_chunks(*shared)) return separate;
  return shared;
}

}  // namespace weft::detail::arrays
