#pragma once

#include <functional>

#include "array/execution/common/chunk_spec.hpp"

namespace weft::detail::arrays {

/// Where an operand's elements for one region lie in a flat buffer: at `first` plus the dot product of the index and
/// `strides`.
struct OperandLayout {
  std::uint64_t first = 0;
  Shape strides{};
  const Block* block = nullptr;  ///< The buffer on the host. Null for the result and for a leaf of positions.
  void* device_data = nullptr;   ///< The buffer in GPU memory, once it is there.
  /// Counts the reads of a file. The buffer has the same elements in regions that have the same count.
  std::size_t file_reads = 0;
};

/// A non-empty part of a task's loop in which each leaf lies in one block. Its axes are coalesced; see `coalesce_axes`.
struct Region {
  Shape shape{};
  std::vector<OperandLayout> leaves{};
  OperandLayout result{};  ///< The result's stride is 0 along the reduced axes.
};

/// Merges neighbouring axes that are contiguous with each other in every operand, and drops axes of length 1. At least
/// one axis remains.
void coalesce_axes(Region& region);

/// Calls `visit` for each region of the task. Files are read region by region, so a region's blocks are valid only
/// during its call. The regions come in a fixed order, which need not be C order.
void for_each_region(const ChunkSpec& spec, const std::vector<Block>& blocks,
                     const std::function<void(const Region&)>& visit);

/// Throws Error unless the block has the type `dtype` and the shape of `box`.
void check_chunk(const Block& block, DType dtype, const Box& box);

/// Throws Cancelled if the task has been told to stop.
void throw_if_stop_requested();

}  // namespace weft::detail::arrays
