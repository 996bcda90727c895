#pragma once

#include <deque>
#include <vector>

#include "array/graph/chunk_operation.hpp"

namespace weft::detail::arrays {

/// A task that is not submitted yet.
struct PlannedTask {
  TaskRequest request{};
  SubmitTask submit{};
  bool is_result = false;      ///< Whether the task makes a chunk of an array that the user asked for.
  bool is_file_chunk = false;  ///< Whether the task only reads a chunk of a file.
};

/// The tasks of one computation.
class TaskGraph {
 public:
  TaskId add(PlannedTask task) {
    tasks_.push_back(std::move(task));
    return static_cast<TaskId>(tasks_.size() - 1);
  }
  [[nodiscard]] std::size_t size() const { return tasks_.size(); }
  /// References stay valid when tasks are added.
  [[nodiscard]] PlannedTask& operator[](TaskId id) { return tasks_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const PlannedTask& operator[](TaskId id) const { return tasks_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const std::vector<TaskId>& inputs(TaskId id) const { return (*this)[id].request.inputs; }

 private:
  std::deque<PlannedTask> tasks_;
};

/// A value for each task of a graph.
template <class T>
class PerTask {
 public:
  explicit PerTask(const TaskGraph& graph, const T& value = {}) : values_(graph.size(), value) {}
  [[nodiscard]] decltype(auto) operator[](TaskId id) { return values_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] decltype(auto) operator[](TaskId id) const { return values_[static_cast<std::size_t>(id)]; }

 private:
  std::vector<T> values_;
};

/// How often each task is an input of the given tasks.
[[nodiscard]] inline PerTask<std::uint32_t> count_reads(const TaskGraph& graph, const std::vector<TaskId>& tasks) {
  PerTask<std::uint32_t> reads{graph};
  for (const TaskId task : tasks) {
    for (const TaskId input : graph.inputs(task)) ++reads[input];
  }
  return reads;
}

}  // namespace weft::detail::arrays
