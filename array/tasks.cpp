#include "array/tasks.hpp"

#include "array/block_bytes.hpp"
#include "array/cuda/execution.hpp"
#include "array/node.hpp"
#include "array/pieces.hpp"
#include "array/states.hpp"
#include "array/tiles.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays {
namespace {

[[maybe_unused]] const bool are_pipelined = register_pipelined(Target::of(&compute_chunk)) &&
                                            register_pipelined(Target::of(&reduce_chunk)) &&
                                            register_pipelined(Target::of(&cut_block));

Work copying(const Block& block, const Box& part) {
  Segments whole_block;
  for (std::size_t axis = 0; axis < part.shape.size(); ++axis)
    whole_block.push_back({{.stop = part.start[axis] + part.shape[axis], .start = 0, .length = block.shape()[axis]}});
  const Leaf leaf{Leaf::Kind::blocks, block.dtype(), block.shape(), plain_view(block.shape())};
  return {.program = {{{Op::load, block.dtype(), block.dtype()}}, {leaf}, 1}, .box = part, .segments = {whole_block}};
}

}  // namespace

Block compute_chunk(const Work& work, const std::vector<Block>& blocks) {
  if (runs_on_card(work, blocks)) return compute_on_card(work, blocks);
  Block result{work.program.steps.back().result, work.box.shape};
  Tiles tiles{work.program};
  for_each_piece(work, blocks, [&](const Piece& piece) { tiles.write(piece, writable_bytes_of(result)); });
  return result;
}
WEFT_TASK(compute_chunk, "array.chunk");

Block reduce_chunk(const Work& work, const std::vector<Block>& blocks) {
  Block states = empty_states(work.fold, count_of(result_shape(work)));
  if (runs_on_card(work, blocks)) {
    fold_on_card(work, blocks, writable_bytes_of(states));
  } else {
    Tiles tiles{work.program};
    for_each_piece(work, blocks, [&](const Piece& piece) { tiles.fold(piece, work.fold, writable_bytes_of(states)); });
  }
  return work.ending ? ended(work.fold, states, *work.ending) : states;
}
WEFT_TASK(reduce_chunk, "array.reduce");

Block merge_states(Fold fold, const std::optional<Ending>& ending, const std::vector<Block>& states) {
  Block all = states.at(0);
  for (std::size_t i = 1; i < states.size(); ++i) merge_into(all, fold, states[i]);
  return ending ? ended(fold, all, *ending) : all;
}
WEFT_TASK(merge_states, "array.merge");

Block cut_block(const Block& block, const Box& part) {
  if (part.shape == block.shape()) return block;
  if (const Work work = copying(block, part); runs_on_card(work, {block})) return compute_on_card(work, {block});
  Block result{block.dtype(), part.shape};
  copy_part(block, part.start, result, repeated(part.shape.size(), 0), part.shape);
  return result;
}
WEFT_TASK(cut_block, "array.cut");

Block check_block(const Block& block, DType dtype, const Box& box) {
  expect_chunk(block, dtype, box);
  return block;
}
WEFT_TASK(check_block, "array.check");

Block hold_block(const Block& block) { return block; }
WEFT_TASK(hold_block, "array.from_array");

}  // namespace weft::detail::arrays
