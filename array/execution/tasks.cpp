#include "array/execution/tasks.hpp"

#include <weft/client.hpp>

#include "array/base/block_bytes.hpp"
#include "array/execution/common/reduction_states.hpp"
#include "array/execution/common/regions.hpp"
#include "array/execution/cpu/tile_evaluator.hpp"
#include "array/execution/cuda/gpu_execution.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays {
namespace {

/// Lets these tasks overlap on a GPU, so that one uploads its inputs while another's kernel runs.
[[maybe_unused]] const bool are_pipelined = gpu_tasks::register_pipelined(Target::of(&compute_chunk)) &&
                                            gpu_tasks::register_pipelined(Target::of(&reduce_chunk)) &&
                                            gpu_tasks::register_pipelined(Target::of(&slice_block));

}  // namespace

Block compute_chunk(const ChunkSpec& spec, const std::vector<Block>& blocks) {
  if (should_run_on_gpu(spec, blocks)) return compute_on_gpu(spec, blocks);
  Block result{spec.program.steps.back().result, spec.box.shape};
  TileEvaluator evaluator{spec.program};
  for_each_region(spec, blocks, [&](const Region& region) { evaluator.write(region, writable_bytes_of(result)); });
  return result;
}
WEFT_TASK(compute_chunk, "array.chunk");

Block reduce_chunk(const ChunkSpec& spec, const std::vector<Block>& blocks) {
  Block states = empty_states(spec.reduction, element_count(result_shape(spec)));
  if (should_run_on_gpu(spec, blocks)) {
    reduce_on_gpu(spec, blocks, writable_bytes_of(states));
  } else {
    TileEvaluator evaluator{spec.program};
    for_each_region(spec, blocks,
                    [&](const Region& region) { evaluator.reduce(region, spec.reduction, writable_bytes_of(states)); });
  }
  return spec.finalizer ? finalize_states(spec.reduction, states, *spec.finalizer) : states;
}
WEFT_TASK(reduce_chunk, "array.reduce");

Block merge_states(Reduction reduction, const std::optional<Finalizer>& finalizer, const std::vector<Block>& states) {
  Block all = states.at(0);
  for (std::size_t i = 1; i < states.size(); ++i) merge_into(all, reduction, states[i]);
  return finalizer ? finalize_states(reduction, all, *finalizer) : all;
}
WEFT_TASK(merge_states, "array.merge");

Block slice_block(const Block& block, const Box& part) {
  if (part.shape == block.shape()) return block;
  if (const ChunkSpec spec = copy_spec(block.dtype(), block.shape(), part); should_run_on_gpu(spec, {block}))
    return compute_on_gpu(spec, {block});
  Block result{block.dtype(), part.shape};
  copy_part(block, part.start, result, repeated(part.shape.size(), 0), part.shape);
  return result;
}
WEFT_TASK(slice_block, "array.cut");

Block check_block(const Block& block, DType dtype, const Box& box) {
  check_chunk(block, dtype, box);
  return block;
}
WEFT_TASK(check_block, "array.check");

Block identity_block(const Block& block) { return block; }
WEFT_TASK(identity_block, "array.from_array");

}  // namespace weft::detail::arrays
