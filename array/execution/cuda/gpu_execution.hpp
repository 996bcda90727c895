#pragma once

#include "array/execution/common/chunk_spec.hpp"

/// Runs fused expressions on a worker's GPU, with a compiled kernel if there is one and with the interpreter otherwise.
namespace weft::detail::arrays {

/// Whether the GPU kernels support the task's program and shape.
[[nodiscard]] bool can_run_on_gpu(const ChunkSpec& spec);
/// Whether the calling task has a GPU that can run `spec`. A plain copy must also fit in the task's budget of GPU
/// memory, since the host can make the copy instead.
[[nodiscard]] bool should_run_on_gpu(const ChunkSpec& spec, const std::vector<Block>& blocks);

/// Computes a chunk, whose elements stay on the GPU.
[[nodiscard]] Block compute_on_gpu(const ChunkSpec& spec, const std::vector<Block>& blocks);
/// Reduces a chunk on the GPU, and merges the outcome into `states`, which are on the host.
void reduce_on_gpu(const ChunkSpec& spec, const std::vector<Block>& blocks, char* states);

}  // namespace weft::detail::arrays
