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

struct PlanOptions {
  bool uses_gpus = false;
  /// Whether a checkpoint stores the results. Reads of files are then not shared, since a task's key would depend on
  /// which other results are computed with it.
  bool is_durable = false;
};

/// Plans the arrays, with shared reads of files if those stream. A plan does not depend on the number or the size of
/// the workers, so a checkpoint fits any cluster.
[[nodiscard]] std::unique_ptr<Plan> make_plan(const std::vector<array::Array>& arrays, PlanOptions options = {});

}  // namespace weft::detail::arrays
