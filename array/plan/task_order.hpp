#pragma once

#include <functional>

#include "array/plan/task_graph.hpp"

namespace weft::detail::arrays {

/// The tasks that `results` need, each after its inputs. Older tasks run first, so this order decides how many chunks
/// the workers hold at once.
///
/// A few candidates are tried, and the one with the lowest peak is taken. One finishes result after result, depth
/// first. The others turn to all readers of a chunk as soon as it is made, so that results which share inputs advance
/// together.
[[nodiscard]] std::vector<TaskId> order_tasks(const TaskGraph& graph, const std::vector<TaskId>& results);

/// The most bytes that are held at once if the tasks run one by one in this order, and each result is dropped after its
/// last read. Only the tasks for which `counts` is true are counted.
[[nodiscard]] double peak_bytes(const TaskGraph& graph, const std::vector<TaskId>& order,
                                const std::function<bool(const PlannedTask&)>& counts);

}  // namespace weft::detail::arrays
