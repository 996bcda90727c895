#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "array/plan/chunk_cache.hpp"
#include "array/plan/fusion_cache.hpp"
#include "array/plan/read_counter.hpp"
#include "array/plan/task_clients.hpp"

namespace weft::detail::arrays {

/// Walks the graph of one computation and submits its tasks, each right after the tasks that it depends on. Older tasks
/// run first, so a chunk is used soon after it is made.
///
/// The planner holds a chunk's future until the last task that reads the chunk is submitted. Some of those tasks may
/// never be needed, so destroy the planner before waiting for any result.
class Planner {
 public:
  /// The caller must then call `submit` once for each of the arrays.
  Planner(const Client& client, const std::vector<array::Array>& arrays);

  /// Submits the node's chunks in C order, and calls `on_submitted` after each.
  void submit(const Node& node, const std::function<void(const Box&, const Future<Block>&)>& on_submitted);

  /// Whether GPU tasks make the chunks of a node of this computation. A plain copy is made where its source was made.
  [[nodiscard]] bool is_made_on_gpu(const Node& node);

 private:
  /// The state of a node whose chunks are results of tasks.
  struct Stage {
    bool is_result = false;                ///< Whether the node is one of the arrays that the user asked for.
    std::optional<bool> is_made_on_gpu{};  ///< Caches the method of that name.
    ReadCounter reads{};
    ChunkCache chunks{};
  };

  /// The future of the node's chunk with this number in C order. Submits the chunk's task unless it is cached.
  Future<Block> chunk(const Node& node, std::int64_t number);
  /// Like `chunk`, but a block that a user's task made is first checked for its type and shape.
  Future<Block> checked_chunk(const Node& node, std::int64_t number);
  Future<Block> submit_chunk(const Node& node, std::int64_t number);
  Future<Block> submit_reduction(const Node& node, const Reduce& operation, const Shape& index);
  /// Completes `spec` with the fused program of `node` and its inputs, and submits the task.
  Future<Block> submit_fused(const Node& node, DType dtype, ChunkSpec spec);
  /// Appends to `blocks` the chunks of `input` that a loop over `box` reads through `leaf`, and returns their segments.
  Segments add_input_blocks(const Node& input, const Leaf& leaf, const Box& box, std::vector<Future<Block>>& blocks);

  TaskClients clients_;
  FusionCache expressions_;
  std::map<const Node*, Stage> stages_;
  int depth_ = 0;  ///< How many calls of `chunk` are on the stack.
};

}  // namespace weft::detail::arrays
