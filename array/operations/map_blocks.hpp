#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// Runs a user's task on the matching chunks of the inputs, which have as many chunks as the node.
class MapBlocks final : public ChunkOperation {
 public:
  explicit MapBlocks(BlockTask task) : task_{std::move(task)} {}

  [[nodiscard]] TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override;
  [[nodiscard]] bool runs_user_code() const override { return true; }

 private:
  BlockTask task_;
};

}  // namespace weft::detail::arrays
