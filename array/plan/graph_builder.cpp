#include "array/plan/graph_builder.hpp"

#include <limits>
#include <utility>

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/gpu_execution.hpp"
#include "array/execution/steps.hpp"
#include "array/execution/tasks.hpp"
#include "array/plan/input_segments.hpp"
#include "array/plan/needed_files.hpp"

namespace weft::detail::arrays {
namespace {

constexpr auto no_task = static_cast<TaskId>(std::numeric_limits<std::uint32_t>::max());

/// A placeholder submits nothing. Once its chunk is planned, its only input is the task that makes the chunk.
bool is_placeholder(const PlannedTask& task) { return !task.submit; }

bool needs_check(const Node& node) {
  if (const auto* given = node.as<FromFutures>()) return !given->is_checked;
  return node.chunk_operation() != nullptr && node.chunk_operation()->runs_user_code();
}

/// The index of the chunk that covers exactly `box`, if there is one with elements.
std::optional<Shape> chunk_equal_to(const Grid& grid, const Box& box) {
  Shape index;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    if (box.shape[axis] == 0 || grid[axis].part_at(box.start[axis]) != std::pair{box.start[axis], box.shape[axis]})
      return std::nullopt;
    index.push_back(grid[axis].chunk_at(box.start[axis]));
  }
  return index;
}

}  // namespace

std::vector<TaskId> GraphBuilder::build(const std::vector<const Node*>& nodes) {
  std::vector<TaskId> results;
  for (const Node* node : nodes) {
    const Shape counts = chunk_counts(node->grid);
    Shape index = repeated(counts.size(), 0);
    do {
      results.push_back(chunk(*node, index));
    } while (advance(index, counts));
  }
  while (!pending_.empty()) {
    const PendingChunk next = pending_.back();
    pending_.pop_back();
    current_ = next.node;
    const TaskId task = plan_chunk(*next.node, next.number);
    if (next.node->as<SourceInfo>()) graph_[task].is_file_chunk = true;
    graph_[next.placeholder].request.inputs = {task};
  }
  for (std::size_t task = 0; task < graph_.size(); ++task) {
    for (TaskId& input : graph_[static_cast<TaskId>(task)].request.inputs) input = resolve(input);
  }
  for (TaskId& result : results) result = resolve(result);
  for (const Node* node : nodes) {
    for (const auto& [number, task] : stages_.at(node).chunks) graph_[resolve(task)].is_result = true;
  }
  return results;
}

TaskId GraphBuilder::resolve(TaskId task) {
  TaskId target = task;
  while (is_placeholder(graph_[target])) target = graph_.inputs(target).front();
  while (task != target) task = std::exchange(graph_[task].request.inputs.front(), target);
  return target;
}

TaskId GraphBuilder::add(TaskRequest request, SubmitTask submit) {
  return graph_.add({std::move(request), std::move(submit)});
}

bool GraphBuilder::is_made_on_gpu(const Node& node) {
  if (!uses_gpus_ || element_count(node.shape) == 0) return false;
  if (const auto* given = node.as<FromFutures>()) return given->is_on_gpu;
  std::optional<bool>& known = stages_[&node].is_made_on_gpu;
  if (known) return *known;
  if (const ChunkOperation* operation = node.chunk_operation())
    return known.emplace(operation->is_made_on_gpu(node, *this));
  const Box first_element{repeated(node.shape.size(), 0), repeated(node.shape.size(), 1)};
  const FusedExpression& fused = expressions_.get(node, node.dtype, first_element);
  return known.emplace(!is_copy_only(fused.program) ||
                       (!fused.program.leaves[0].file && is_made_on_gpu(*fused.leaves[0])));
}

TaskId GraphBuilder::unchecked_chunk(const Node& node, std::int64_t number) {
  const auto [entry, is_new] = stages_[&node].chunks.try_emplace(number);
  if (is_new) {
    entry->second = graph_.add({});
    pending_.push_back({&node, number, entry->second});
  }
  return entry->second;
}

TaskId GraphBuilder::chunk(const Node& node, const Shape& index) {
  const std::int64_t number = chunk_number(node.grid, index);
  const TaskId block = unchecked_chunk(node, number);
  if (!needs_check(node)) return block;
  const auto [entry, is_new] = stages_[&node].checked_chunks.try_emplace(number);
  if (is_new) {
    entry->second = add({.inputs = {block}, .result_bytes = bytes_in(box_of(node.grid, index).shape, node.dtype)},
                        [&node, number](const Client& client, const auto& inputs) {
                          return client.submit(check_block, inputs[0], node.dtype,
                                               box_of(node.grid, chunk_index(node.grid, number)));
                        });
  }
  return entry->second;
}

TaskId GraphBuilder::plan_chunk(const Node& node, std::int64_t number) {
  const Shape index = chunk_index(node.grid, number);
  Box box = box_of(node.grid, index);
  if (const auto* given = node.as<FromFutures>()) {
    return add({.result_bytes = bytes_in(box.shape, node.dtype)},
               [given, number](const Client&, const auto&) { return given->futures[number]; });
  }
  const ChunkOperation* const operation = node.chunk_operation();
  if (operation != nullptr && (element_count(box.shape) != 0 || operation->runs_user_code()))
    return operation->plan_chunk(node, index, *this);
  if (!uses_gpus_) {
    if (const std::vector<StencilStep> steps = stencils_.steps_for(node, box); steps.size() > 1)
      return add_steps(steps);
  }
  return add_fused(node, node.dtype, {.box = std::move(box)});
}

TaskId GraphBuilder::add_steps(const std::vector<StencilStep>& steps) {
  TaskRequest request{.result_bytes = bytes_in(steps.back().box.shape, steps.back().node->dtype)};
  std::unordered_map<TaskId, std::int64_t> numbers{{no_task, ChainedLoop::previous_result}};
  std::vector<std::pair<std::function<ChunkSpec()>, std::vector<std::int64_t>>> loops;
  const StencilStep* previous = nullptr;
  for (const StencilStep& step : steps) {
    FusedLoop fused = loop_after(std::exchange(previous, &step), *step.node, step.box, step.node->dtype);
    std::vector<std::int64_t> blocks;
    for (const TaskId input : fused.inputs) {
      const auto [number, is_new] = numbers.try_emplace(input, std::ssize(request.inputs));
      if (is_new) request.inputs.push_back(input);
      blocks.push_back(number->second);
    }
    loops.emplace_back(std::move(fused.spec), std::move(blocks));
  }
  return add(std::move(request), [loops = std::move(loops)](const Client& client, const auto& inputs) {
    std::vector<ChainedLoop> chain;
    chain.reserve(loops.size());
    for (const auto& [spec, blocks] : loops) chain.push_back({spec(), blocks});
    return client.submit(compute_steps, chain, inputs);
  });
}

TaskId GraphBuilder::compute(const Node& node, const Box& box, DType dtype) {
  if (node.is_materialized && dtype == node.dtype) {
    if (const std::optional<Shape> index = chunk_equal_to(node.grid, box)) return chunk(node, *index);
  }
  return add_fused(node, dtype, {.box = box});
}

TaskId GraphBuilder::reduce(const Node& node, const Box& box, Reduction reduction, const Shape& axes,
                            const std::optional<Finalizer>& finalizer) {
  return add_fused(node, input_type_of(reduction),
                   {.box = box, .reduction = reduction, .reduced = axes, .finalizer = finalizer});
}

std::vector<const Node*> GraphBuilder::block_sources(const Node& node, const FusedExpression& fused, const Box& box) {
  std::vector<const Node*> sources(fused.leaves.size());
  if (element_count(box.shape) == 0) return sources;
  std::unordered_set<const Node*> recorded;
  const ChunkOperation* reader = current_->chunk_operation();
  const bool shares_files = reader == nullptr || !reader->reads_out_of_order();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Leaf& leaf = fused.program.leaves[i];
    const Node& input = *fused.leaves[i];
    if (leaf.kind == Leaf::Kind::blocks) sources[i] = &input;
    if (leaf.file && shares_files && recorded.insert(&input).second) files_.record(*current_, node, input, leaf, box);
    if (leaf.file && shares_files && current_ != &input) sources[i] = files_.chunks_for(node, input);
    if (sources[i] != nullptr && chunk_equal_to(node.grid, box))
      sources[i] = &rechunks_.input_for(node, *sources[i], leaf.view);
  }
  return sources;
}

FusedLoop GraphBuilder::loop(const Node& node, const Box& box, DType dtype) {
  return loop_after(nullptr, node, box, dtype);
}

FusedLoop GraphBuilder::loop_after(const StencilStep* previous, const Node& node, const Box& box, DType dtype) {
  const FusedExpression& fused = expressions_.get(node, dtype, box);
  std::vector<const Node*> sources = block_sources(node, fused, box);
  std::unordered_map<const Node*, std::vector<const View*>> views;
  for (std::size_t i = 0; i < sources.size(); ++i) views[sources[i]].push_back(&fused.program.leaves[i].view);

  FusedLoop loop;
  std::vector<Segments> segments(sources.size());
  std::unordered_map<const Node*, std::vector<InputParts>> parts_left;  // In reverse, so that the next is the last.
  Slices slices;
  for (std::size_t i = 0; i < sources.size() && element_count(box.shape) != 0; ++i) {
    const Leaf& leaf = fused.program.leaves[i];
    if (previous != nullptr && fused.leaves[i] == previous->node) {
      segments[i] = block_segments(previous->box, leaf.view, box);
      loop.inputs.push_back(no_task);
    } else if (const Node* const source = sources[i]) {
      std::vector<InputParts>& parts = parts_left[source];
      if (parts.empty()) {
        parts = choose_input_parts(source->grid, source->dtype, views[source], box, uses_gpus_);
        std::ranges::reverse(parts);
      }
      add_input_blocks(*source, parts.back(), slices, loop.inputs);
      segments[i] = std::move(parts.back().sent);
      parts.pop_back();
    } else if (leaf.file) {
      segments[i] = file_segments(leaf, *leaf.file, box);
    }
  }
  loop.spec = [&fused, box, segments = std::move(segments), sources = std::move(sources)] {
    ChunkSpec spec{fused.program, box, segments};
    for (std::size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] == nullptr) continue;
      spec.program.leaves[i].kind = Leaf::Kind::blocks;  // It differs if another task reads the leaf's file.
      spec.program.leaves[i].file.reset();
    }
    return with_needed_files(std::move(spec));
  };
  return loop;
}

TaskId GraphBuilder::add_fused(const Node& node, DType dtype, ChunkSpec outline) {
  FusedLoop fused = loop(node, outline.box, dtype);
  const bool is_reduction = outline.reduction != Reduction::none;
  const auto width = static_cast<double>(is_reduction ? state_size(outline.reduction) : size_of(dtype));
  TaskRequest request{.inputs = std::move(fused.inputs),
                      .result_bytes = static_cast<double>(element_count(result_shape(outline))) * width,
                      .is_checkpointed = is_reduction};
  auto complete_spec = [&node, loop_spec = std::move(fused.spec), reduction = outline.reduction,
                        reduced = std::move(outline.reduced), finalizer = std::move(outline.finalizer)] {
    ChunkSpec spec = loop_spec();
    spec.reduction = reduction;
    spec.reduced = reduced;
    spec.finalizer = finalizer;
    if (takes_positions(reduction)) add_position_leaf(spec, node.shape);
    return spec;
  };
  if (uses_gpus_) {
    const ChunkSpec spec = complete_spec();
    request.uses_gpu = can_run_on_gpu(spec) && (is_reduction || !is_copy_only(spec.program) || is_made_on_gpu(node));
    // A GPU task may still need host memory: for a reduction's states, or for a copy that is too large for the GPU.
    request.stays_on_gpu = request.uses_gpu && !is_reduction && !is_copy_only(spec.program);
  }
  return add(std::move(request), [complete_spec = std::move(complete_spec)](const Client& client, const auto& blocks) {
    const ChunkSpec spec = complete_spec();
    return spec.reduction != Reduction::none ? client.submit(reduce_chunk, spec, blocks)
                                             : client.submit(compute_chunk, spec, blocks);
  });
}

void GraphBuilder::add_input_blocks(const Node& input, const InputParts& parts, Slices& slices,
                                    std::vector<TaskId>& blocks) {
  const Shape counts = segment_counts(parts.whole);
  Shape index = repeated(counts.size(), 0);
  do {
    const Shape input_index = chunk_of_segments(input.grid, parts.whole, index);
    Box part;
    bool is_whole = true;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
      const Segment& whole = parts.whole[axis][index[axis]];
      const Segment& sent = parts.sent[axis][index[axis]];
      part.start.push_back(sent.start - whole.start);
      part.shape.push_back(sent.length);
      is_whole &= sent.length == whole.length;
    }
    if (is_whole) {
      blocks.push_back(unchecked_chunk(input, chunk_number(input.grid, input_index)));
      continue;
    }
    const TaskId block = chunk(input, input_index);
    const auto [slice, is_new] = slices.try_emplace({block, part.start, part.shape});
    if (is_new) {
      const bool is_on_gpu = is_made_on_gpu(input);
      slice->second =
          add({.inputs = {block},
               .result_bytes = bytes_in(part.shape, input.dtype),
               .uses_gpu = is_on_gpu,
               .stays_on_gpu = is_on_gpu},
              [part](const Client& client, const auto& inputs) { return client.submit(slice_block, inputs[0], part); });
    }
    blocks.push_back(slice->second);
  } while (advance(index, counts));
}

}  // namespace weft::detail::arrays
