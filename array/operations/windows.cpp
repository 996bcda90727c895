#include "array/operations/windows.hpp"

#include <bit>

#include "array/execution/common/reduction_states.hpp"
#include "array/execution/tasks.hpp"
#include "array/graph/chunk_operation.hpp"
#include "array/operations/loops.hpp"
#include "array/operations/thin_chunks.hpp"

namespace weft::detail::arrays {
namespace {

/// A binary tree of the reduction's states over the chunks of one axis, in which a few entries cover any range of
/// chunks. Its node has an entry in each chunk: entry `i` merges `2 * i` and `2 * i + 1`, and the second half are the
/// leaves. Only the entries that are asked for become tasks.
class StateTree final : public ChunkOperation {
 public:
  StateTree(Reduction reduction, std::int64_t axis, AxisChunks chunks)
      : reduction_{reduction}, axis_{axis}, chunks_{std::move(chunks)} {}

  static NodePtr make(const NodePtr& input, Reduction reduction, std::int64_t axis, const AxisChunks& chunks) {
    Grid grid = input->grid;
    grid[axis] = AxisChunks::regular(2 * static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(chunks.count())), 1);
    return ArrayAccess::node(
        make_array(std::make_shared<StateTree>(reduction, axis, chunks), DType::int64, std::move(grid), {input}));
  }

  /// Appends the entries that cover the chunks from `start` up to `stop`. `index` gives the chunk on the other axes.
  static void cover(const Node& tree, Shape index, std::int64_t axis, std::int64_t start, std::int64_t stop,
                    ChunkPlanner& planner, std::vector<TaskId>& tasks) {
    const auto append = [&](std::int64_t entry) {
      index[axis] = entry;
      tasks.push_back(planner.chunk(tree, index));
    };
    const std::int64_t leaves = tree.shape[axis] / 2;
    for (start += leaves, stop += leaves; start < stop; start /= 2, stop /= 2) {
      if (start % 2 == 1) append(start++);
      if (stop % 2 == 1) append(--stop);
    }
  }

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Box box = box_of(node.grid, index);
    if (const std::int64_t chunk = index[axis_] - node.shape[axis_] / 2; chunk >= 0) {
      return planner.reduce(*node.inputs[0], with_range(box, axis_, chunks_.start(chunk), chunks_.start(chunk + 1)),
                            reduction_, {axis_}, std::nullopt);
    }
    TaskRequest request{.result_bytes = static_cast<double>(element_count(box.shape)) *
                                        static_cast<double>(state_size(reduction_))};
    Shape child = index;
    for (const int side : {0, 1}) {
      child[axis_] = 2 * index[axis_] + side;
      request.inputs.push_back(planner.chunk(node, child));
    }
    return planner.add(std::move(request), [this](const Client& client, const auto& states) {
      return client.submit(merge_states, reduction_, std::nullopt, states);
    });
  }

 private:
  Reduction reduction_;
  std::int64_t axis_;
  AxisChunks chunks_;
};

/// The node's inputs are the array and its StateTree.
class RunningSums final : public ChunkOperation {
 public:
  explicit RunningSums(std::int64_t axis) : axis_{axis} {}

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Box box = box_of(node.grid, index);
    const FusedLoop loop = planner.loop(*node.inputs[0], box, node.dtype);
    TaskRequest request{loop.inputs, bytes_in(box.shape, node.dtype)};
    StateTree::cover(*node.inputs[1], index, axis_, 0, index[axis_], planner, request.inputs);
    return planner.add(std::move(request), [this, loop](const Client& client, const auto& blocks) {
      return client.submit(cumsum_chunk, Loop{loop.spec(), loop.inputs.size()}, axis_, blocks);
    });
  }

 private:
  std::int64_t axis_;
};

/// The node's inputs are the array and its StateTree. Whole chunks that lie within all windows of a task are not read
/// by the task, which takes their states from the tree.
class MovingWindows final : public ChunkOperation {
 public:
  explicit MovingWindows(const Window& window) : window_{window} {}

  [[nodiscard]] bool reads_out_of_order() const override { return true; }

  TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const std::int64_t axis = window_.axis, length = node.shape[axis];
    const AxisChunks& chunks = node.grid[axis];
    const Box box = box_of(node.grid, index);
    const std::int64_t start = box.start[axis], stop = start + box.shape[axis];
    const std::int64_t low = std::max<std::int64_t>(start - window_.before, 0),
                       high = std::min(stop + window_.after, length);
    const std::int64_t shared_low = stop - window_.before, shared_high = start + window_.after + 1;
    const std::int64_t first_skipped = shared_low <= 0 ? 0 : chunks.chunk_at(shared_low - 1) + 1;
    const std::int64_t stop_skipped = shared_high >= length ? chunks.count() : chunks.chunk_at(shared_high);

    std::vector<FusedLoop> loops;
    const auto read = [&](std::int64_t from, std::int64_t to) {
      if (from < to) loops.push_back(planner.loop(*node.inputs[0], with_range(box, axis, from, to), node.dtype));
    };
    if (first_skipped < stop_skipped) {
      read(low, chunks.start(first_skipped));
      read(chunks.start(stop_skipped), high);
    } else {
      read(low, high);
    }
    TaskRequest request{inputs_of(loops), bytes_in(box.shape, node.dtype)};
    StateTree::cover(*node.inputs[1], index, axis, first_skipped, stop_skipped, planner, request.inputs);
    return planner.add(std::move(request), [this, &node, box, loops](const Client& client, const auto& blocks) {
      return client.submit(rolling_chunk, window_, box, node.dtype, loops_of(loops), blocks);
    });
  }

 private:
  Window window_;
};

/// A task merges several blocks of states, each of which costs as much as a few rows, so it should have this many.
constexpr std::int64_t thick_rows = 16;

}  // namespace

array::Array running_sums(const array::Array& x, std::int64_t axis) {
  const NodePtr& input = ArrayAccess::node(x);
  const bool is_float = x.dtype() >= DType::float32;
  const DType dtype = is_float ? x.dtype() : DType::int64;
  Grid grid = join_thin_chunks(input->grid, axis, thick_rows, dtype);
  const NodePtr tree = StateTree::make(input, is_float ? Reduction::sum : Reduction::integer_sum, axis, grid[axis]);
  return make_array(std::make_shared<RunningSums>(axis), dtype, std::move(grid), {input, tree});
}

array::Array reduce_windows(const array::Array& x, const Window& window) {
  const NodePtr& input = ArrayAccess::node(x);
  const DType dtype = x.dtype() == DType::float32 ? DType::float32 : DType::float64;
  const std::int64_t rows = std::min(window.before + window.after + 1, thick_rows);
  Grid grid = join_thin_chunks(input->grid, window.axis, rows, dtype);
  grid[window.axis] = without_empty_chunks(grid[window.axis]);
  const NodePtr tree = StateTree::make(input, window.reduction, window.axis, grid[window.axis]);
  return make_array(std::make_shared<MovingWindows>(window), dtype, std::move(grid), {input, tree});
}

}  // namespace weft::detail::arrays
