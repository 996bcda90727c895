#pragma once

#include <memory>

#include "array/plan/graph_builder.hpp"

namespace weft::detail::arrays {

/// The tasks of one computation, in the order of submission. They refer to the arrays' nodes, which must outlast them.
struct Plan {
  Plan(const std::vector<array::Array>& arrays, std::shared_ptr<FileSharing> shared_files, bool uses_gpus);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  std::shared_ptr<FileSharing> files;
  TaskGraph graph;
  GraphBuilder builder;
  std::vector<TaskId> results;  ///< The tasks of the arrays' chunks, array after array in C order.
  std::vector<TaskId> order;
};

/// Plans the arrays, with shared reads of files if those stream. A plan does not depend on the number or the size of
/// the workers, so a checkpoint fits any cluster.
[[nodiscard]] std::unique_ptr<Plan> make_plan(const std::vector<array::Array>& arrays, bool uses_gpus);

}  // namespace weft::detail::arrays
