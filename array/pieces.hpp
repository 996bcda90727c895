#pragma once

#include <functional>

#include "array/work.hpp"

namespace weft::detail::arrays {

/// Where a piece's elements lie in something flat: at `first`, plus the index times the strides.
struct Walk {
  std::uint64_t first = 0;
  Shape strides{};
  const Block* block = nullptr;  ///< Null for the result, and for a leaf of positions.
  void* on_gpu = nullptr;        ///< The flat thing itself, once it is in a GPU's memory.
};

/// A part of a task's loop in which each leaf lies in one block. It is not empty. Axes that run on from one another for
/// every leaf are joined, and those of length 1 are left out unless none would remain.
struct Piece {
  Shape shape{};
  std::vector<Walk> leaves{};
  Walk result{};  ///< Its stride is 0 along the axes that are folded.
};

/// Makes the axes of a piece as few as its definition asks, after they have been reordered.
void join_axes(Piece& piece);

/// That of the work's box, with 1 for each axis that is folded.
[[nodiscard]] Shape result_shape(const Work& work);

/// Reads files as it goes, so a piece's blocks last only for its call.
void for_each_piece(const Work& work, const std::vector<Block>& blocks, const std::function<void(const Piece&)>& take);

/// Throws Error unless the block is fit to be the chunk at `box`.
void expect_chunk(const Block& block, DType dtype, const Box& box);

/// Throws Cancelled if the task has been told to stop.
void heed_stop();

}  // namespace weft::detail::arrays
