#include "array/operations/matmul.hpp"

#include <algorithm>
#include <cmath>

#include "array/execution/matmul/multiply.hpp"
#include "array/graph/rearranged.hpp"

namespace weft::detail::arrays {
namespace {

/// The most input that one task takes, unless a single pair of chunks is larger.
constexpr double max_input_bytes = 256 << 20;
/// A result with fewer chunks than this would leave the slots of a node idle.
constexpr std::int64_t enough_tasks = 64;

bool has_cublas_type(const Node& node) { return node.dtype >= DType::float32; }

/// Each task multiplies a range of chunks along the inner axis, which the product sums over, and adds the products.
class MatrixProduct final : public ChunkOperation {
 public:
  /// `ranges` divides the numbers of the inner axis's chunks among the tasks.
  explicit MatrixProduct(AxisChunks ranges) : ranges_{std::move(ranges)} {}

  [[nodiscard]] TaskId plan_chunk(const Node& node, const Shape& index, ChunkPlanner& planner) const override {
    const Node &left = *node.inputs[0], &right = *node.inputs[1];
    const std::size_t axes = left.shape.size();
    const std::int64_t range = index.size() > axes ? index[0] : 0;
    const auto operand_chunk = [&](const Node& operand, std::size_t inner_axis, std::int64_t inner_chunk) {
      Shape own;
      own.assign(index.end() - static_cast<std::ptrdiff_t>(axes), index.end());
      for (std::size_t axis = 0; axis < axes; ++axis) {
        if (operand.shape[axis] == 1) own[axis] = 0;
      }
      own[inner_axis] = inner_chunk;
      return planner.chunk(operand, own);
    };
    const Shape shape = box_of(node.grid, index).shape;
    const bool uses_gpu = is_made_on_gpu(node, planner);
    TaskRequest request{.result_bytes = bytes_in(shape, node.dtype), .uses_gpu = uses_gpu, .is_checkpointed = true};
    for (std::int64_t chunk = ranges_.start(range); chunk < ranges_.start(range + 1); ++chunk) {
      request.inputs.push_back(operand_chunk(left, axes - 1, chunk));
      request.inputs.push_back(operand_chunk(right, axes - 2, chunk));
    }
    return planner.add(std::move(request), [shape](const Client& client, const std::vector<Future<Block>>& factors) {
      return client.submit(multiply_blocks, factors, shape);
    });
  }
  [[nodiscard]] bool is_made_on_gpu(const Node& node, ChunkPlanner& planner) const override {
    return planner.uses_gpus() && has_cublas_type(node);
  }

 private:
  AxisChunks ranges_;
};

const AxisChunks& finer_of(const AxisChunks& x, const AxisChunks& y) { return y.count() > x.count() ? y : x; }

/// The chunks of the product: the rows of `left`, the columns of `right`, and batches as in element-wise operations.
Grid product_grid(const Grid& left, const Grid& right) {
  Grid grid = left;
  for (std::size_t axis = 0; axis + 2 < grid.size(); ++axis) {
    if (right[axis].start(right[axis].count()) == 1) continue;
    grid[axis] = left[axis].start(left[axis].count()) == 1 ? right[axis] : finer_of(left[axis], right[axis]);
  }
  grid.back() = right.back();
  return split_oversized_chunks(std::move(grid), std::max(largest_chunk(left), largest_chunk(right)));
}

/// The chunks that line an operand up with those of the product.
Grid operand_grid(Grid product, const Shape& shape, std::size_t inner_axis, const AxisChunks& inner) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) product[axis] = AxisChunks::whole(1);
  }
  product[inner_axis] = inner;
  return product;
}

/// Divides the inner axis's chunks among the tasks of one chunk of the product. That depends on the chunks alone, so
/// the order of the additions is the same in every run.
AxisChunks inner_ranges(const Grid& left, const Grid& right, const Grid& product, DType dtype) {
  const double pair = largest_chunk(left) + largest_chunk(right);
  double most = std::floor(max_input_bytes / static_cast<double>(size_of(dtype)) / pair);
  // More tasks pay only while their results, which must be added up, are small beside their inputs.
  if (element_count(chunk_counts(product)) < enough_tasks)
    most = std::min(most, std::ceil(8 * largest_chunk(product) / pair));
  const std::int64_t count = left.back().count(), length = std::max<std::int64_t>(static_cast<std::int64_t>(most), 1);
  const std::int64_t tasks = (count + length - 1) / length;
  return AxisChunks::regular(count, (count + tasks - 1) / tasks);
}

}  // namespace

array::Array partial_products(const array::Array& left, const array::Array& right) {
  const std::size_t axes = left.ndim();
  Grid left_grid = without_empty_chunks(ArrayAccess::node(left)->grid);
  Grid right_grid = without_empty_chunks(ArrayAccess::node(right)->grid);
  Grid grid = product_grid(left_grid, right_grid);
  if (left.size() == 0 || right.size() == 0) return zeros_in(std::move(grid), left.dtype());

  const AxisChunks inner = finer_of(left_grid[axes - 1], right_grid[axes - 2]);
  left_grid = operand_grid(grid, left.shape(), axes - 1, inner);
  right_grid = operand_grid(grid, right.shape(), axes - 2, inner);
  const AxisChunks ranges = inner_ranges(left_grid, right_grid, grid, left.dtype());
  if (ranges.count() > 1) grid.insert(grid.begin(), AxisChunks::regular(ranges.count(), 1));
  return make_array(std::make_shared<MatrixProduct>(ranges), left.dtype(), std::move(grid),
                    {ArrayAccess::node(with_grid(left, std::move(left_grid))),
                     ArrayAccess::node(with_grid(right, std::move(right_grid)))});
}

}  // namespace weft::detail::arrays
