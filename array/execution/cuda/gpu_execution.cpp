#include "array/execution/cuda/gpu_execution.hpp"

#include "array/base/array_access.hpp"
#include "array/base/block_bytes.hpp"
#include "array/execution/common/reduction_states.hpp"
#include "array/execution/cuda/interpreter.hpp"
#include "array/execution/cuda/interpreter_image.hpp"
#include "array/execution/cuda/kernel_cache.hpp"
#include "worker/gpu_tasks/worker_gpu.hpp"

namespace weft::detail::arrays {
namespace {

/// A reduction leaves up to this many bytes of states on the GPU, so that it need not wait for the GPU between
/// launches.
constexpr std::size_t max_pending_state_bytes = std::size_t{64} << 20;

cuda::KernelCache& kernel_cache() {
  // Never destroyed, like the GPU's context.
  static auto* const cache = new cuda::KernelCache{gpu_tasks::WorkerGpu::instance()->compiler()};
  return *cache;
}

std::size_t bytes_in(const Block& block) { return block.size() * size_of(block.dtype()); }

/// Estimates the GPU memory that a task uses at one time. A block that several leaves read is counted for each of them.
std::uint64_t gpu_bytes_of(const ChunkSpec& spec, const std::vector<Block>& blocks) {
  const std::size_t width =
      spec.reduction == Reduction::none ? size_of(spec.program.steps.back().result) : 2 * state_size(spec.reduction);
  std::uint64_t bytes = element_count(result_shape(spec)) * width;
  for (const Block& block : blocks) bytes += bytes_in(block);
  for (const Leaf& leaf : spec.program.leaves) {
    if (leaf.file) bytes += element_count(leaf.file->storage_chunk) * size_of(leaf.dtype);
  }
  return bytes;
}

/// Uploads the leaves of each region in turn to the GPU, and chooses the kernel that runs the region.
class RegionRunner {
 public:
  RegionRunner(const ChunkSpec& spec, const std::vector<Block>& blocks)
      : spec_{spec}, interpreter_{spec.program, spec.reduction}, uploads_(spec.program.leaves.size()) {
    gpu_tasks::GpuTask::current()->reserve(gpu_bytes_of(spec, blocks));
  }

  /// Calls `launch` with a Launcher and with the region, whose axes are reordered as that Launcher expects.
  template <class Launch>
  void run(Region region, Launch launch) {
    for (std::size_t i = 0; i < region.leaves.size(); ++i) {
      OperandLayout& leaf = region.leaves[i];
      if (leaf.block != nullptr) leaf.device_data = const_cast<void*>(address_of(i, *leaf.block, leaf.file_reads));
    }
    const cuda::KernelVariant variant = cuda::choose_variant(spec_.program, spec_.reduction, region);
    if (const auto code = kernel_cache().find(spec_.program, spec_.reduction, variant)) {
      cuda::CompiledKernel compiled{spec_.program, spec_.reduction, variant, *code};
      launch(compiled, region);
    } else {
      launch(interpreter_, region);
    }
  }

 private:
  /// A host block that has been copied to the GPU.
  struct Upload {
    /// The host memory that was uploaded. Null for a file, whose buffer is reused for other elements.
    const char* source = nullptr;
    std::shared_ptr<DeviceBytes> bytes{};
    std::size_t file_reads = 0;
  };

  const void* address_of(std::size_t leaf, const Block& block, std::size_t file_reads) {
    if (file_reads != 0 && file_reads == uploads_[leaf].file_reads) return uploads_[leaf].bytes->for_reading();
    if (DeviceElements* elements = ArrayAccess::device_elements(block)) {
      const std::lock_guard lock{elements->mutex};
      return elements->device.for_reading();
    }
    // The leaves of a stencil all read the same block, so it is uploaded only for the first of them.
    const char* const source = spec_.program.leaves[leaf].file ? nullptr : bytes_of(block);
    const auto known = source == nullptr ? uploads_.end() : std::ranges::find(uploads_, source, &Upload::source);
    if (known != uploads_.end()) {
      uploads_[leaf] = *known;
    } else {
      uploads_[leaf] = {};  // Frees the old upload first, so that both are never on the GPU together.
      uploads_[leaf] = {source, std::make_shared<DeviceBytes>(bytes_of(block), bytes_in(block)), file_reads};
    }
    return uploads_[leaf].bytes->for_reading();
  }

  const ChunkSpec& spec_;
  cuda::Interpreter interpreter_;
  std::vector<Upload> uploads_;  ///< The latest upload for each leaf.
};

/// Collects the reduction states that regions leave on the GPU, and merges them into the task's states on the host.
class PendingStates {
 public:
  PendingStates(Reduction reduction, char* states) : reduction_{reduction}, states_{states} {}

  void add(const Region& region, DeviceBytes states) {
    Region kept{.shape = region.shape, .result = region.result};
    for (std::size_t axis = 0; axis < kept.shape.size(); ++axis) {
      if (kept.result.strides[axis] == 0) kept.shape[axis] = 1;
    }
    coalesce_axes(kept);
    bytes_ += states.size();
    pending_.push_back({std::move(kept.shape), std::move(kept.result), std::move(states)});
    if (bytes_ > max_pending_state_bytes) merge();
  }

  /// Waits for the GPU, then downloads and merges every pending state.
  void merge() {
    if (const std::optional<gpu::CudaError> error = gpu_tasks::GpuTask::current()->wait()) throw gpu::CudaError{*error};
    for (const Pending& region : std::exchange(pending_, {})) {
      Bytes downloaded = Bytes::uninitialized(region.states.size());
      region.states.copy_to(downloaded.data(), downloaded.size());
      with_reduction_state(reduction_, [&]<class State>(State) {
        const auto* next = reinterpret_cast<const State*>(downloaded.data());
        auto* const first = reinterpret_cast<State*>(states_) + region.layout.first;
        Shape rows = region.shape, index = repeated(rows.size(), 0);
        const std::int64_t length = std::exchange(rows.back(), 1), stride = region.layout.strides.back();
        do {
          State* const row = first + dot(index, region.layout.strides);
          for (std::int64_t i = 0; i < length; ++i) row[i * stride].merge(*next++);
        } while (advance(index, rows));
      });
    }
    bytes_ = 0;
  }

 private:
  /// One region's states, and where they belong among the task's states.
  struct Pending {
    Shape shape;
    OperandLayout layout;
    DeviceBytes states;
  };

  Reduction reduction_;
  char* states_;
  std::vector<Pending> pending_;
  std::size_t bytes_ = 0;
};

}  // namespace

// The limits are those of the interpreter, which is needed both to check a compiled kernel and to replace a faulty one.
bool can_run_on_gpu(const ChunkSpec& spec) {
  // An integer power must fail for a negative exponent, and a kernel has no way to report an error.
  const bool has_integer_power = std::ranges::any_of(
      spec.program.steps, [](const Step& step) { return step.op == Op::power && step.type < DType::float32; });
  return interpreter::image() != nullptr && element_count(spec.box.shape) != 0 && !has_integer_power &&
         spec.program.registers <= interpreter::max_registers &&
         std::ranges::count_if(spec.box.shape, [](std::int64_t length) { return length > 1; }) <= interpreter::max_axes;
}

bool should_run_on_gpu(const ChunkSpec& spec, const std::vector<Block>& blocks) {
  const gpu_tasks::GpuTask* const task = gpu_tasks::GpuTask::current();
  if (task == nullptr || !can_run_on_gpu(spec)) return false;
  return spec.reduction != Reduction::none || !is_copy_only(spec.program) ||
         gpu_bytes_of(spec, blocks) <= task->memory_budget();
}

Block compute_on_gpu(const ChunkSpec& spec, const std::vector<Block>& blocks) {
  const DType dtype = spec.program.steps.back().result;
  RegionRunner runner{spec, blocks};
  DeviceBytes result{element_count(spec.box.shape) * size_of(dtype)};
  for_each_region(spec, blocks, [&](Region region) {
    region.result.device_data = result.for_writing();
    runner.run(std::move(region), [](cuda::Launcher& launcher, const Region& arranged) { launcher.write(arranged); });
  });
  return ArrayAccess::device_block(dtype, spec.box.shape, std::move(result));
}

void reduce_on_gpu(const ChunkSpec& spec, const std::vector<Block>& blocks, char* states) {
  RegionRunner runner{spec, blocks};
  PendingStates pending{spec.reduction, states};
  for_each_region(spec, blocks, [&](const Region& region) {
    runner.run(region, [&](cuda::Launcher& launcher, const Region& arranged) {
      pending.add(arranged, launcher.reduce(arranged));
    });
  });
  pending.merge();
}

}  // namespace weft::detail::arrays
