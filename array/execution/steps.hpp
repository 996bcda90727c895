#pragma once

#include "array/execution/common/chunk_spec.hpp"

namespace weft::detail::arrays {

/// One of several loops that a task runs in turn.
struct ChainedLoop {
  static constexpr std::int64_t previous_result = -1;

  ChunkSpec spec{};
  /// For each block that the loop reads, its number among the task's blocks, or `previous_result`.
  std::vector<std::int64_t> blocks{};

  template <class A>
  void serialize(A& a) {
    a(spec, blocks);
  }
};

/// The task that runs several steps of a stencil. Returns the result of the last loop.
Block compute_steps(const std::vector<ChainedLoop>& loops, const std::vector<Block>& blocks);

}  // namespace weft::detail::arrays
