#include "array/plan/task_order.hpp"

namespace weft::detail::arrays {

std::vector<TaskId> order_tasks(const TaskGraph& graph, const std::vector<TaskId>& results) {
  std::vector<TaskId> order;
  PerTask<bool> is_seen{graph};
  std::vector<std::pair<TaskId, std::size_t>> path;  // Each task with the number of its inputs that were visited.
  const auto visit = [&](TaskId task) {
    if (!is_seen[task]) path.emplace_back(task, 0);
    is_seen[task] = true;
  };
  for (const TaskId result : results) {
    visit(result);
    while (!path.empty()) {
      auto& [task, visited] = path.back();
      if (visited < graph.inputs(task).size()) {
        visit(graph.inputs(task)[visited++]);
      } else {
        order.push_back(task);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace weft::detail::arrays
