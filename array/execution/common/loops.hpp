#pragma once

#include <span>

#include "array/execution/common/chunk_spec.hpp"

/// What the tasks share that work along one axis of several boxes, as those of groups and of windows do.
namespace weft::detail::arrays {

/// One of the fused loops that a task runs. The task's input blocks are listed loop after loop.
struct Loop {
  ChunkSpec spec{};
  std::uint64_t block_count = 0;

  /// Removes this loop's blocks from the front of `blocks`, and returns them.
  [[nodiscard]] std::vector<Block> take_blocks(std::span<const Block>& blocks) const {
    const std::span<const Block> own = blocks.first(block_count);
    blocks = blocks.subspan(block_count);
    return {own.begin(), own.end()};
  }
  template <class A>
  void serialize(A& a) {
    a(spec, block_count);
  }
};

/// A shape seen as three axes: all axes before one axis, that axis, and all axes after it.
struct AroundAxis {
  AroundAxis(const Shape& shape, std::int64_t axis) : rows{shape[axis]} {
    for (std::int64_t other = 0; other < std::ssize(shape); ++other) {
      if (other != axis) (other < axis ? outer : inner) *= shape[other];
    }
  }

  std::int64_t outer = 1, rows, inner = 1;
};

}  // namespace weft::detail::arrays
