#pragma once

#include "array/execution/common/chunk_spec.hpp"

/// The task functions that compute arrays on the workers. Checkpoints store the names under which these are registered,
/// so the names must not change.
namespace weft::detail::arrays {

/// Computes one chunk of a fused expression, on the GPU if the task has one.
Block compute_chunk(const ChunkSpec& spec, const std::vector<Block>& blocks);
/// Computes and reduces one chunk of a fused expression. Returns the reduction's states, or its result if `spec` has a
/// finalizer.
Block reduce_chunk(const ChunkSpec& spec, const std::vector<Block>& blocks);
/// Merges blocks of reduction states into one, and finalizes that if there is a finalizer.
Block merge_states(Reduction reduction, const std::optional<Finalizer>& finalizer, const std::vector<Block>& states);
/// Copies a part of a block, so that only this part need be sent to another worker.
Block slice_block(const Block& block, const Box& part);
/// Returns the block, or throws Error if a user's task made it with another type or shape than was declared.
Block check_block(const Block& block, DType dtype, const Box& box);
/// Makes a block the result of a task, which is placed as any task is and has the options of its client.
Block identity_block(const Block& block);

}  // namespace weft::detail::arrays
