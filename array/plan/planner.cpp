#include "array/plan/planner.hpp"

#include <algorithm>
#include <utility>

#include <weft/error.hpp>

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/gpu_execution.hpp"
#include "array/execution/tasks.hpp"
#include "array/plan/input_segments.hpp"
#include "array/plan/reduction_tree.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// The index of the chunk with this number in C order, in a grid of `counts` chunks.
Shape index_of(std::int64_t number, Shape counts) {
  for (std::size_t axis = counts.size(); axis-- > 0;) number /= std::exchange(counts[axis], number % counts[axis]);
  return counts;
}

}  // namespace

Planner::Planner(const Client& client, const std::vector<array::Array>& arrays) : clients_{client} {
  std::vector<const Node*> unvisited;
  const auto reads_of = [&](const Node& node) -> ReadCounter& {
    const auto [stage, is_new] = stages_.try_emplace(&node);
    if (is_new) unvisited.push_back(&node);
    return stage->second.reads;
  };
  for (const array::Array& array : arrays) {
    reads_of(*ArrayAccess::node(array)).add_read_of_every_chunk();
    stages_.at(ArrayAccess::node(array).get()).is_result = true;
  }
  while (!unvisited.empty()) {
    const Node& node = *unvisited.back();
    unvisited.pop_back();
    const auto* const operation = node.as<Reduce>();
    if (node.as<MapBlocks>()) {
      for (const NodePtr& input : node.inputs) reads_of(*input).add_read_of_every_chunk();
    } else if (operation != nullptr || node.is_fusable()) {
      const Node& looped = operation != nullptr ? *node.inputs[0] : node;
      const FusedExpression& fused =
          expressions_.get(looped, operation != nullptr ? input_type_of(operation->reduction) : node.dtype);
      for (std::size_t i = 0; i < fused.leaves.size() && element_count(looped.shape) != 0; ++i) {
        const Leaf& leaf = fused.program.leaves[i];
        if (leaf.kind == Leaf::Kind::blocks) reads_of(*fused.leaves[i]).add_loop(looped.grid, leaf.view);
      }
    }
  }
}

void Planner::submit(const Node& node, const std::function<void(const Box&, const Future<Block>&)>& on_submitted) {
  const Shape counts = chunk_counts(node.grid);
  Shape index = repeated(counts.size(), 0);
  std::int64_t number = 0;
  do {
    on_submitted(box_of(node.grid, index), checked_chunk(node, number++));
  } while (advance(index, counts));
}

bool Planner::is_made_on_gpu(const Node& node) {
  if (!clients_.uses_gpus()) return false;
  if (const auto* given = node.as<FromFutures>()) return given->is_on_gpu;
  if (!node.is_fusable() || element_count(node.shape) == 0) return false;
  std::optional<bool>& known = stages_.at(&node).is_made_on_gpu;
  if (!known) {
    const FusedExpression& fused = expressions_.get(node, node.dtype);
    known = !is_copy_only(fused.program) || (!fused.program.leaves[0].file && is_made_on_gpu(*fused.leaves[0]));
  }
  return *known;
}

Future<Block> Planner::chunk(const Node& node, std::int64_t number) {
  if (const auto* given = node.as<FromFutures>()) return given->futures[number];
  if (stack_left() < mebibyte && depth_ > 16) {
    throw Error{
        "an array is made in too many stages, each a reduction or map_blocks of the one before, for this "
        "thread's stack. In a long loop, call persist every few hundred iterations."};
  }
  Stage& stage = stages_.at(&node);
  if (std::optional<Future<Block>> cached = stage.chunks.read(number)) return std::move(*cached);
  ++depth_;
  Future<Block> future = submit_chunk(node, number);
  --depth_;
  const std::int64_t reads = stage.reads.count(box_of(node.grid, index_of(number, chunk_counts(node.grid))));
  stage.chunks.add(number, future, reads - 1);
  return future;
}

Future<Block> Planner::checked_chunk(const Node& node, std::int64_t number) {
  Future<Block> block = chunk(node, number);
  if (const auto* given = node.as<FromFutures>(); given != nullptr ? given->is_checked : !node.as<MapBlocks>())
    return block;
  return clients_.transient().submit(check_block, block, node.dtype,
                                     box_of(node.grid, index_of(number, chunk_counts(node.grid))));
}

Future<Block> Planner::submit_chunk(const Node& node, std::int64_t number) {
  if (const auto* mapped = node.as<MapBlocks>()) {
    std::vector<Future<Block>> blocks;
    blocks.reserve(node.inputs.size());
    for (const NodePtr& input : node.inputs) blocks.push_back(checked_chunk(*input, number));
    const Node& first = *node.inputs[0];
    const Shape counts = chunk_counts(first.grid);
    const Shape location = index_of(number, counts);
    return mapped->task(clients_.user(), blocks, {location, counts, box_of(first.grid, location).start, first.shape});
  }
  const Shape index = index_of(number, chunk_counts(node.grid));
  if (const auto* operation = node.as<Reduce>()) return submit_reduction(node, *operation, index);
  if (const auto* given = node.as<FromArray>())
    return clients_.transient().submit(identity_block, slice_block(given->values, box_of(node.grid, index)));
  return submit_fused(node, node.dtype, {.box = box_of(node.grid, index)});
}

Future<Block> Planner::submit_reduction(const Node& node, const Reduce& operation, const Shape& index) {
  const Node& input = *node.inputs[0];
  const Finalizer finalizer{node.dtype, box_of(node.grid, index).shape, operation.divisor, operation.takes_sqrt};
  Shape first, counts;  // The range of the input's chunks that are reduced into this chunk.
  for (std::size_t axis = 0, result_axis = 0; axis < input.grid.size(); ++axis) {
    const bool is_reduced = std::ranges::count(operation.axes, static_cast<std::int64_t>(axis)) != 0;
    first.push_back(is_reduced ? 0 : index[result_axis]);
    counts.push_back(is_reduced ? input.grid[axis].count() : 1);
    if (!is_reduced || operation.keepdims) ++result_axis;
  }
  const auto reduce_input_chunk = [&](Shape offset, std::optional<Finalizer> chunk_finalizer) {
    for (std::size_t axis = 0; axis < offset.size(); ++axis) offset[axis] += first[axis];
    return submit_fused(input, input_type_of(operation.reduction),
                        {.box = box_of(input.grid, offset),
                         .reduction = operation.reduction,
                         .reduced = operation.axes,
                         .finalizer = std::move(chunk_finalizer)});
  };
  Shape offset = repeated(counts.size(), 0);
  if (element_count(counts) == 1) return reduce_input_chunk(offset, finalizer);

  // A merge holds all of its inputs at once, so large states are merged in smaller groups.
  const bool is_large =
      element_count(finalizer.shape) > mebibyte / static_cast<std::int64_t>(state_size(operation.reduction));
  const std::size_t fan_in = is_large ? 4 : 16;
  const Client& host = clients_.host();
  const auto merge = [&](const std::vector<Future<Block>>& states) {
    return host.submit(merge_states, operation.reduction, std::nullopt, states);
  };
  ReductionTree<Future<Block>, decltype(merge)> tree{fan_in, merge};
  do {
    tree.add([&] { return reduce_input_chunk(offset, std::nullopt); });
  } while (advance(offset, counts));
  return host.submit(merge_states, operation.reduction, finalizer, std::move(tree).finish());
}

Future<Block> Planner::submit_fused(const Node& node, DType dtype, ChunkSpec spec) {
  const FusedExpression& fused = expressions_.get(node, dtype);
  std::vector<Future<Block>> blocks;
  spec.segments.resize(fused.leaves.size());
  for (std::size_t i = 0; i < fused.leaves.size() && element_count(spec.box.shape) != 0; ++i) {
    const Leaf& leaf = fused.program.leaves[i];
    if (leaf.file) spec.segments[i] = file_segments(leaf, *leaf.file, spec.box);
    if (leaf.kind == Leaf::Kind::blocks) spec.segments[i] = add_input_blocks(*fused.leaves[i], leaf, spec.box, blocks);
  }
  spec.program = fused.program;
  const bool is_reduction = spec.reduction != Reduction::none;
  const bool uses_gpu = can_run_on_gpu(spec) && (is_reduction ? clients_.uses_gpus() : is_made_on_gpu(node));
  // The input of a reduction is fused into it, and so may have no stage.
  const Client client = clients_.for_chunk(spec, uses_gpu, !is_reduction && stages_.at(&node).is_result);
  return is_reduction ? client.submit(reduce_chunk, spec, blocks) : client.submit(compute_chunk, spec, blocks);
}

Segments Planner::add_input_blocks(const Node& input, const Leaf& leaf, const Box& box,
                                   std::vector<Future<Block>>& blocks) {
  Segments segments = chunk_segments(input.grid, leaf.view, box);
  Shape counts;
  for (const std::vector<Segment>& on_axis : segments) counts.push_back(std::ssize(on_axis));
  // If a task needs a little of each of many chunks, as in a rechunk, separate tasks slice out those parts on the
  // workers that hold the chunks.
  Segments needed = trim_segments(segments, leaf.view, box);
  const std::int64_t min_saved_elements = mebibyte / static_cast<std::int64_t>(size_of(leaf.dtype));
  const bool slices_inputs =
      element_count(counts) > 1 && segment_volume(segments) > segment_volume(needed) / 2 * 3 + min_saved_elements;
  // On a GPU, copying most of a chunk takes as long as the kernel that reads it, so only small parts are sliced out.
  if (clients_.uses_gpus()) needed = widen_segments(std::move(needed), segments);
  const Client slicer =
      slices_inputs && is_made_on_gpu(input) ? clients_.transient().with({.gpus = 1}) : clients_.transient();

  Shape index = repeated(counts.size(), 0);
  do {
    std::int64_t number = 0;
    Box part;
    bool is_whole = true;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const Segment& whole = segments[axis][index[axis]];
      const Segment& used = needed[axis][index[axis]];
      number = number * input.grid[axis].count() + input.grid[axis].chunk_at(whole.start);
      part.start.push_back(used.start - whole.start);
      part.shape.push_back(used.length);
      is_whole &= used.length == whole.length;
    }
    blocks.push_back(slices_inputs && !is_whole ? slicer.submit(slice_block, checked_chunk(input, number), part)
                                                : chunk(input, number));
  } while (advance(index, counts));
  if (slices_inputs) segments = std::move(needed);
  return segments;
}

}  // namespace weft::detail::arrays
