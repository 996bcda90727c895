#pragma once

#include <atomic>
#include <variant>

#include "array/base/array_access.hpp"
#include "array/base/grid.hpp"
#include "array/base/program.hpp"
#include "array/graph/chunk_operation.hpp"

/// The expression graph behind an Array. Nodes are immutable and may be shared between arrays.
namespace weft::detail::arrays {

// The operations from here to Concatenation are fusable, as is SourceInfo: they become steps of a program.
struct Constant {
  std::uint64_t bytes;
};
struct Arange {};
struct Random {
  std::uint64_t seed;
};
struct Elementwise {
  Op op;
};
struct ViewOf {
  View view;  ///< Maps this node's axes to those of its input.
};
struct Concatenation {
  /// A task that reaches more of the inputs than this reads the node's chunks, and does not fuse it.
  static constexpr std::size_t max_fused_inputs = 4;

  std::size_t axis;
  AxisChunks inputs;  ///< The part of the axis that each input fills. None is empty.
};

// The operations from here on are never fused: each of their chunks is the result of a task.
struct FromFutures {
  std::vector<Future<Block>> futures;
  bool is_checked;         ///< Whether the types and shapes of the chunks are known to be right.
  bool is_on_gpu = false;  ///< Whether GPU tasks made the chunks.
};
using ChunkOperationPtr = std::shared_ptr<const ChunkOperation>;

using Operation = std::variant<Constant, Arange, Random, SourceInfo, Elementwise, ViewOf, Concatenation, FromFutures,
                               ChunkOperationPtr>;

/// One operation of the graph, with the type and chunks of its result.
struct Node {
  Node(Operation given_operation, DType type, Grid chunks, std::vector<NodePtr> operands);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&operation);
  }
  /// Null unless the node's operation is a ChunkOperation.
  [[nodiscard]] const ChunkOperation* chunk_operation() const {
    return as<ChunkOperationPtr>() ? as<ChunkOperationPtr>()->get() : nullptr;
  }
  /// Whether a FusedProgram can compute the node.
  [[nodiscard]] bool is_fusable() const { return !as<FromFutures>() && !as<ChunkOperationPtr>(); }

  Operation operation;
  DType dtype;
  Grid grid;
  Shape shape;
  std::vector<NodePtr> inputs;

  /// Whether dependent nodes read this node's chunks, instead of fusing the node. It is the one field that may still be
  /// set once the node is shared, since only later nodes show that a stencil is iterated. No value depends on it.
  mutable std::atomic<bool> is_materialized = false;
  /// Whether the node's program has a concatenation or a piecewise view, and so differs from box to box.
  bool is_piecewise = false;
  std::size_t steps = 1;            ///< An upper bound on the steps that fusing this node adds to a program.
  std::size_t max_exact_steps = 1;  ///< The largest exact step count among those that were added up into `steps`.
};

/// Adds a node to the graph. Throws Error if the array would have too many elements or chunks.
[[nodiscard]] array::Array make_array(Operation operation, DType dtype, Grid grid, std::vector<NodePtr> inputs = {});

}  // namespace weft::detail::arrays
