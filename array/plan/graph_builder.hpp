#pragma once

#include <unordered_map>

#include "array/execution/common/chunk_spec.hpp"
#include "array/plan/file_sharing.hpp"
#include "array/plan/fusion_cache.hpp"
#include "array/plan/input_parts.hpp"
#include "array/plan/rechunk_stages.hpp"
#include "array/plan/stencil_chains.hpp"
#include "array/plan/task_graph.hpp"

namespace weft::detail::arrays {

/// Turns the nodes of one computation into a graph of tasks. The tasks refer to the builder and to the nodes, so those
/// must last until the tasks are submitted.
///
/// A chunk that is asked for gets a placeholder, and is planned later from a list. A user's loop can make a chain of
/// nodes that is too long for recursion.
class GraphBuilder final : public ChunkPlanner {
 public:
  GraphBuilder(TaskGraph& graph, FileSharing& files, bool uses_gpus)
      : graph_{graph}, files_{files}, uses_gpus_{uses_gpus} {}

  /// Adds the tasks that the nodes need, and returns those that make their chunks, node after node in C order.
  [[nodiscard]] std::vector<TaskId> build(const std::vector<const Node*>& nodes);

  [[nodiscard]] TaskId chunk(const Node& node, const Shape& index) override;
  [[nodiscard]] TaskId compute(const Node& node, const Box& box, DType dtype) override;
  [[nodiscard]] TaskId reduce(const Node& node, const Box& box, Reduction reduction, const Shape& axes,
                              const std::optional<Finalizer>& finalizer) override;
  [[nodiscard]] FusedLoop loop(const Node& node, const Box& box, DType dtype) override;
  [[nodiscard]] TaskId add(TaskRequest request, SubmitTask submit) override;
  [[nodiscard]] bool uses_gpus() const override { return uses_gpus_; }
  [[nodiscard]] bool is_made_on_gpu(const Node& node) override;

 private:
  /// What is known of a node whose chunks are results of tasks. Chunks are listed by their numbers in C order.
  struct Stage {
    std::unordered_map<std::int64_t, TaskId> chunks{};
    std::unordered_map<std::int64_t, TaskId> checked_chunks{};
    std::optional<bool> is_made_on_gpu{};
  };
  /// A chunk that has a placeholder and no tasks yet.
  struct PendingChunk {
    const Node* node;
    std::int64_t number;
    TaskId placeholder;
  };

  /// The tasks that slice blocks for one loop, by the task of the block and by the start and shape of the slice.
  using Slices = std::map<std::tuple<TaskId, std::vector<std::int64_t>, std::vector<std::int64_t>>, TaskId>;

  /// Like `chunk`, but a block that a user's task made may have any type and shape.
  TaskId unchecked_chunk(const Node& node, std::int64_t number);
  TaskId plan_chunk(const Node& node, std::int64_t number);
  /// The task for which a placeholder stands. Any other task stands for itself.
  TaskId resolve(TaskId task);
  /// Adds the task that runs the node's fused program over the box of `outline`, and reduces as that says.
  TaskId add_fused(const Node& node, DType dtype, ChunkSpec outline);
  /// Adds the task that runs these steps of a stencil in turn.
  TaskId add_steps(const std::vector<StencilStep>& steps);
  /// Like `loop`. If `previous` is given, the same task has just computed that box, and its input is `no_task`.
  FusedLoop loop_after(const StencilStep* previous, const Node& node, const Box& box, DType dtype);
  /// For each leaf, the node whose chunks a loop over `box` of `node` reads. Null if the leaf needs no blocks.
  std::vector<const Node*> block_sources(const Node& node, const FusedExpression& fused, const Box& box);
  /// Appends to `blocks` the chunks of `input`, or their slices, that `parts` lists.
  void add_input_blocks(const Node& input, const InputParts& parts, Slices& slices, std::vector<TaskId>& blocks);

  TaskGraph& graph_;
  FileSharing& files_;
  bool uses_gpus_;
  FusionCache expressions_;
  std::unordered_map<const Node*, Stage> stages_;
  RechunkStages rechunks_;
  StencilChains stencils_{expressions_};
  std::vector<PendingChunk> pending_;
  const Node* current_ = nullptr;  ///< The node of the chunk that is being planned.
};

}  // namespace weft::detail::arrays
