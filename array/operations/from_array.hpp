#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// Sends the chunks of a block in the client's memory to the workers.
class FromArray final : public ChunkOperation {
 public:
  explicit FromArray(Block values) : values_{std::move(values)} {}

  [[nodiscard]] TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override;

 private:
  Block values_;
};

}  // namespace weft::detail::arrays
