#pragma once

#include "array/plan/task_graph.hpp"

namespace weft::detail::arrays {

/// The tasks that `results` need, each after its inputs. Older tasks run first, so this order decides how many chunks
/// the workers hold at once.
[[nodiscard]] std::vector<TaskId> order_tasks(const TaskGraph& graph, const std::vector<TaskId>& results);

}  // namespace weft::detail::arrays
