#include "array/execution/matmul/multiply.hpp"

#include <weft/client.hpp>

#include "array/base/array_access.hpp"
#include "array/base/block_bytes.hpp"
#include "array/execution/common/regions.hpp"
#include "array/execution/matmul/blas.hpp"
#include "array/execution/matmul/cublas.hpp"
#include "array/execution/matmul/loops.hpp"
#include "common/base/never_destroyed.hpp"
#include "worker/gpu_tasks/gpu_task.hpp"

namespace weft::detail::arrays {
namespace {

/// Lets these tasks overlap on a GPU, so that one uploads its inputs while another's product runs.
[[maybe_unused]] const bool is_pipelined = gpu_tasks::register_pipelined(Target::of(&multiply_blocks));

/// A product with fewer multiplications than this takes less time than a call of the BLAS.
constexpr double min_blas_multiplications = 128;

struct ProcessBlas {
  std::unique_ptr<Blas> library = Blas::find(current_environment(), Blas::search_path(current_environment()));
};
struct ProcessCublas {
  std::unique_ptr<Cublas> library = Cublas::find(current_environment());
};

/// The strides of the axes before a block's matrices, with 0 where the block broadcasts.
Shape batch_strides(const Shape& shape) {
  Shape strides = strides_of(shape);
  strides.resize(shape.size() - 2);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

/// Divides the product of two blocks into as few batches as their broadcasting allows, and calls `multiply` for each.
/// `whole` has the addresses of the blocks and of their product.
template <class Multiply>
void for_each_batch(const Shape& left, const Shape& right, Product whole, Multiply multiply) {
  const std::size_t axes = left.size();
  whole.rows = left[axes - 2];
  whole.inner = left[axes - 1];
  whole.columns = right[axes - 1];
  Region batches{.leaves = {{.strides = batch_strides(left)}, {.strides = batch_strides(right)}}};
  for (std::size_t axis = 0; axis + 2 < axes; ++axis) batches.shape.push_back(std::max(left[axis], right[axis]));
  batches.result.strides = strides_of(batches.shape);
  coalesce_axes(batches);
  const Shape &left_strides = batches.leaves[0].strides, &right_strides = batches.leaves[1].strides;
  whole.count = std::exchange(batches.shape.back(), 1);
  if (whole.count > 1) {
    whole.left_stride = left_strides.back();
    whole.right_stride = right_strides.back();
  }
  // Matrices that all meet the same right matrix are the rows of one tall matrix.
  if (whole.right_stride == 0) whole.rows *= std::exchange(whole.count, 1);

  const auto width = static_cast<std::int64_t>(size_of(whole.dtype));
  Shape index = repeated(batches.shape.size(), 0);
  do {
    throw_if_stop_requested();
    Product batch = whole;
    batch.left = static_cast<const char*>(whole.left) + dot(index, left_strides) * width;
    batch.right = static_cast<const char*>(whole.right) + dot(index, right_strides) * width;
    batch.result =
        static_cast<char*>(whole.result) + dot(index, batches.result.strides) * left[axes - 2] * whole.columns * width;
    multiply(batch);
  } while (advance(index, batches.shape));
}

void multiply_on_cpu(const Product& product) {
  const double multiplications =
      static_cast<double>(product.rows) * static_cast<double>(product.inner) * static_cast<double>(product.columns);
  const bool suits_blas =
      product.dtype >= DType::float32 && product.has_int_lengths() && multiplications >= min_blas_multiplications;
  if (Blas* const blas = suits_blas ? never_destroyed<ProcessBlas>().library.get() : nullptr)
    blas->multiply(product);
  else
    multiply_with_loops(product);
}

Block sum_on_cpu(const std::vector<Block>& factors, const Shape& shape) {
  Block sum{factors[0].dtype(), shape};
  for (std::size_t i = 0; i < factors.size(); i += 2) {
    for_each_batch(factors[i].shape(), factors[i + 1].shape(),
                   {.dtype = sum.dtype(),
                    .left = bytes_of(factors[i]),
                    .right = bytes_of(factors[i + 1]),
                    .result = writable_bytes_of(sum),
                    .accumulates = i != 0},
                   multiply_on_cpu);
  }
  return sum;
}

/// The address of a block's elements on the GPU. A block on the host is first copied into `upload`.
const void* device_address(const Block& block, DeviceBytes& upload) {
  if (DeviceElements* elements = ArrayAccess::device_elements(block)) {
    const std::lock_guard lock{elements->mutex};
    return elements->device.for_reading();
  }
  upload = DeviceBytes{bytes_of(block), block.size() * size_of(block.dtype())};
  return upload.for_reading();
}

Block sum_on_gpu(const std::vector<Block>& factors, const Shape& shape, Cublas& cublas, gpu_tasks::GpuTask& task) {
  const DType dtype = factors[0].dtype();
  DeviceBytes sum{element_count(shape) * size_of(dtype)};
  for (std::size_t i = 0; i < factors.size(); i += 2) {
    DeviceBytes left, right;
    for_each_batch(factors[i].shape(), factors[i + 1].shape(),
                   {.dtype = dtype,
                    .left = device_address(factors[i], left),
                    .right = device_address(factors[i + 1], right),
                    .result = sum.for_writing(),
                    .accumulates = i != 0},
                   [&](const Product& batch) { task.enqueue([&] { cublas.multiply(batch, task.stream()); }); });
  }
  return ArrayAccess::device_block(dtype, shape, std::move(sum));
}

}  // namespace

Block multiply_blocks(const std::vector<Block>& factors, const Shape& shape) {
  const DType dtype = factors.at(0).dtype();
  gpu_tasks::GpuTask* const task = gpu_tasks::GpuTask::current();
  if (task == nullptr || dtype < DType::float32) return sum_on_cpu(factors, shape);
  std::uint64_t elements = element_count(shape), largest = elements;
  for (const Block& factor : factors) {
    elements += factor.size();
    largest = std::max<std::uint64_t>(largest, factor.size());
  }
  // In blocks of fewer than 2^31 elements, every length fits an int.
  const bool fits = largest >> 31 == 0 && elements * size_of(dtype) <= task->memory_budget();
  Cublas* const cublas = fits ? never_destroyed<ProcessCublas>().library.get() : nullptr;
  if (cublas == nullptr) return sum_on_cpu(factors, shape);
  task->reserve(elements * size_of(dtype));
  return sum_on_gpu(factors, shape, *cublas, *task);
}
WEFT_TASK(multiply_blocks, "array.matmul");

}  // namespace weft::detail::arrays
