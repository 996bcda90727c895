#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "array/base/array_access.hpp"
#include "array/math/reductions.hpp"

/// The interface between the planner and the operations that cannot be fused. The operations are in array/operations/.
namespace weft::detail::arrays {

struct ChunkSpec;
struct Finalizer;

/// A task of a computation's graph. The planner submits the tasks once the graph is complete, in an order that keeps
/// few results in memory.
enum class TaskId : std::uint32_t {};

/// Describes a task that an operation adds to the graph.
struct TaskRequest {
  std::vector<TaskId> inputs{};
  double result_bytes = 0;    ///< An estimate, which guides the order of tasks and reserves memory for a large result.
  bool uses_gpu = false;      ///< Allowed only if the planner `uses_gpus`.
  bool stays_on_gpu = false;  ///< Whether the result stays in a GPU's memory, and so reserves none of the worker's.
  /// Whether a checkpoint stores the result even if it is not a chunk that the user asked for. Set this for a result
  /// that is small for the work that it saves.
  bool is_checkpointed = false;
  bool is_user_code = false;  ///< Whether the task runs with the user's options unchanged.
};

/// Submits one task to `client`, which has the options for it. `inputs` has a future for each input of the request.
using SubmitTask = std::function<Future<Block>(const Client& client, const std::vector<Future<Block>>& inputs)>;

/// A loop over one box of a node, for a task that runs the fused program itself.
struct FusedLoop {
  std::vector<TaskId> inputs{};       ///< The blocks that the loop reads.
  std::function<ChunkSpec()> spec{};  ///< Call this when the task is submitted, since a program is large.
};

/// What an operation builds the tasks of its chunks from. Every node that is passed must last as long as the
/// operation's own node, as that node's inputs and their inputs do.
class ChunkPlanner {
 public:
  virtual ~ChunkPlanner() = default;

  /// A chunk of a node, with the node's type and the chunk's shape. It is made once, however often it is asked for. An
  /// operation may also ask for another chunk of its own node.
  [[nodiscard]] virtual TaskId chunk(const Node& node, const Shape& index) = 0;
  /// Any box of a node, converted to `dtype`. Each call adds one task into which the node's element-wise steps and file
  /// reads are fused, unless the box is a chunk that is stored anyway.
  [[nodiscard]] virtual TaskId compute(const Node& node, const Box& box, DType dtype) = 0;
  /// Like `compute`, but the task reduces the box over `axes`. Its result is the states, or with a finalizer the
  /// values.
  [[nodiscard]] virtual TaskId reduce(const Node& node, const Box& box, Reduction reduction, const Shape& axes,
                                      const std::optional<Finalizer>& finalizer) = 0;
  /// Like `compute`, but the operation runs the loop in a task of its own.
  [[nodiscard]] virtual FusedLoop loop(const Node& node, const Box& box, DType dtype) = 0;
  /// Adds a task of the operation's own. `submit` is called after `plan_chunk` has returned, so it may refer to nodes
  /// and to the operation but to no local variable. It is not called if no result depends on the task.
  [[nodiscard]] virtual TaskId add(TaskRequest request, SubmitTask submit) = 0;

  [[nodiscard]] virtual bool uses_gpus() const = 0;
  /// Whether GPU tasks make the chunks of a node. A plain copy is made where its source was made.
  [[nodiscard]] virtual bool is_made_on_gpu(const Node& node) = 0;
};

/// An operation that is never fused: each of its chunks is the result of a task. It holds no nodes itself, but finds
/// them among its node's inputs.
class ChunkOperation {
 public:
  virtual ~ChunkOperation() = default;

  /// Adds the tasks of the chunk at `index` of the node's grid, and returns the one whose result is the chunk. It is
  /// called at most once for each chunk, and for a chunk without elements only if the operation `runs_user_code`.
  [[nodiscard]] virtual TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const = 0;
  /// Whether the chunks come from a user's function, so that their types and shapes must be checked.
  [[nodiscard]] virtual bool runs_user_code() const { return false; }
  /// Whether the parts of one chunk of the input are read far apart in time, as by groups and long windows. The tasks
  /// then read files themselves: a chunk that they shared with other readers would stay in memory in between.
  [[nodiscard]] virtual bool reads_out_of_order() const { return false; }
  /// Whether the chunks stay on GPUs in a computation that uses them.
  [[nodiscard]] virtual bool is_made_on_gpu(const Node& /*node*/, ChunkPlanner& /*planner*/) const { return false; }
};

/// The size of a block, for `TaskRequest::result_bytes`.
[[nodiscard]] inline double bytes_in(const Shape& shape, DType dtype) {
  return static_cast<double>(element_count(shape)) * static_cast<double>(size_of(dtype));
}

}  // namespace weft::detail::arrays
