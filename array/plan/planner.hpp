#pragma once

#include <functional>
#include <vector>

#include "array/plan/plan.hpp"
#include "array/plan/task_clients.hpp"

namespace weft::detail::arrays {

/// Plans the tasks of one computation, and submits them.
class Planner {
 public:
  /// Receives a chunk of the array with the number `array`. `number` counts that array's chunks in C order.
  using OnSubmitted = std::function<void(std::size_t array, std::int64_t number, const Future<Block>& future)>;

  Planner(const Client& client, std::vector<array::Array> arrays);

  /// Submits the tasks, and calls `on_submitted` for each chunk of the arrays, in the order of submission. A future is
  /// dropped once the last task that reads it is submitted, so that workers can free chunks in the meantime.
  void submit(const OnSubmitted& on_submitted) &&;

  /// Whether GPU tasks make the chunks of a node of this computation.
  [[nodiscard]] bool is_made_on_gpu(const Node& node) { return plan_->builder.is_made_on_gpu(node); }

 private:
  std::vector<array::Array> arrays_;
  TaskClients clients_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace weft::detail::arrays
