#include "tests/support/fake_gpus/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <set>
#include <span>
#include <string_view>

#include "array/execution/cuda/interpreter_thread.hpp"
#include "examples/gpu/arc_kernels.hpp"
#include "examples/gpu/arc_math.hpp"
#include "tests/support/fake_gpus/engine.hpp"
#include "tests/support/fake_gpus/host_module.hpp"
#include "tests/support/fake_gpus/memory.hpp"
#include "worker/gpu/health/test_pattern.hpp"

namespace fake {
namespace {

namespace arrays = weft::detail::arrays;
namespace interpreter = arrays::interpreter;
using weft::detail::gpu::Pattern;

template <class T>
T argument(void** arguments, int position) {
  return *static_cast<const T*>(arguments[position]);
}

template <class T>
bool on_device(const T* start, std::uint64_t count) {
  return count == 0 || space_of(start, count * sizeof(T)) == Space::device;
}

/// The number of threads that a host kernel simulates. Grid-stride loops give the same result for any number, and a
/// small one uses the host's caches better.
constexpr std::uint64_t threads = 3;

Work fill_pattern(void** arguments, const Gpu& gpu) {
  return [words = argument<std::uint32_t*>(arguments, 0), pattern = argument<Pattern>(arguments, 1), &gpu] {
    if (!on_device(words, pattern.count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread) fill_for_thread(words, pattern, thread, threads);
    const Fault fault = gpu.fault();
    if (fault == Fault::wrong || (fault == Fault::memory && pattern.count >= 1 << 18))
      words[pattern.count / 2] ^= 0x400;
    return CUDA_SUCCESS;
  };
}

Work check_pattern(void** arguments, const Gpu&) {
  return [words = argument<std::uint32_t*>(arguments, 0), pattern = argument<Pattern>(arguments, 1),
          total = argument<std::uint64_t*>(arguments, 2)] {
    if (!on_device(words, pattern.count) || !on_device(total, 1)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread)
      *total += count_wrong_for_thread(words, pattern, thread, threads);
    return CUDA_SUCCESS;
  };
}

Work arc_random(void** arguments, const Gpu&) {
  return [values = argument<double*>(arguments, 0), count = argument<std::uint64_t>(arguments, 1),
          first = argument<std::uint64_t>(arguments, 2)] {
    if (!on_device(values, count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t i = 0; i < count; ++i) values[i] = random_at(first + i);
    return CUDA_SUCCESS;
  };
}

Work arc_total(void** arguments, const Gpu&) {
  return [pairs = argument<double*>(arguments, 0), count = argument<std::uint64_t>(arguments, 1),
          sums = argument<double*>(arguments, 2)] {
    if (!on_device(pairs, 2 * count) || !on_device(sums, partial_sums)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    std::fill_n(sums, partial_sums, 0.0);
    for (std::uint64_t thread = 0; thread < threads; ++thread) sums[thread] = arc_share(pairs, count, thread, threads);
    return CUDA_SUCCESS;
  };
}

/// Whether every element that the kernel can reach through `operand` is in the GPU's memory.
bool is_all_on_device(const interpreter::FusedArguments& fused, const interpreter::Operand& operand,
                      weft::array::DType dtype) {
  std::uint64_t lowest = operand.first, highest = operand.first;
  for (int axis = 0; axis < interpreter::max_axes; ++axis)
    (operand.strides[axis] < 0 ? lowest : highest) += (fused.shape[axis] - 1) * operand.strides[axis];
  return arrays::with_type(dtype, [&](auto zero) {
    return on_device(static_cast<decltype(zero)*>(operand.data) + lowest, highest - lowest + 1);
  });
}

bool are_states_on_device(const void* states, arrays::Reduction reduction, std::int64_t count) {
  return with_reduction_state(
      reduction, [&](auto empty) { return on_device(static_cast<const decltype(empty)*>(states), count); });
}

Work array_fused(void** arguments, const Gpu&) {
  return [fused = argument<interpreter::FusedArguments>(arguments, 0)] {
    if (!on_device(fused.steps, fused.step_count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (const arrays::Step& step : std::span{fused.steps, fused.step_count}) {
      if (step.op == arrays::Op::constant || step.op >= arrays::Op::cast) continue;
      const interpreter::Operand* leaf = fused.leaves + step.word;
      if (!on_device(leaf, 1) || (step.op == arrays::Op::load && !is_all_on_device(fused, *leaf, step.type)))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (fused.reduction == arrays::Reduction::none
            ? !is_all_on_device(fused, fused.result, fused.steps[fused.step_count - 1].result)
            : !are_states_on_device(fused.result.data, fused.reduction, fused.rows * fused.lanes))
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread) run_thread(fused, thread, threads);
    return CUDA_SUCCESS;
  };
}

Work array_merge(void** arguments, const Gpu&) {
  return [merging = argument<interpreter::MergeArguments>(arguments, 0)] {
    if (!are_states_on_device(merging.from, merging.reduction, merging.rows * merging.lanes) ||
        !are_states_on_device(merging.to, merging.reduction, merging.rows * merging.groups))
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread) merge_thread(merging, thread, threads);
    return CUDA_SUCCESS;
  };
}

Work illegal_address(void**, const Gpu&) {
  return [] { return CUDA_ERROR_ILLEGAL_ADDRESS; };
}

/// The host version of a kernel that nvcc compiled.
struct HostKernel {
  std::string_view name;  ///< Any part of the kernel's name, since the full name may be mangled.
  Work (*bind)(void** arguments, const Gpu& gpu);
};

constexpr std::array host_kernels{
    HostKernel{"weft_fill_pattern", fill_pattern}, HostKernel{"weft_check_pattern", check_pattern},
    HostKernel{"arc_random", arc_random},          HostKernel{"arc_total", arc_total},
    HostKernel{"weft_array_fused", array_fused},   HostKernel{"weft_array_merge", array_merge},
    HostKernel{"illegal_address", illegal_address}};

void warn_of_missing_host_kernel(const std::string& name) {
  static std::mutex mutex;
  static auto* const recorded = new std::set<std::string>;
  const std::lock_guard lock{mutex};
  if (recorded->insert(name).second) {
    std::fprintf(stderr,
                 "with-fake-gpus: %s does nothing, as tests/support/fake_gpus/kernels.cpp has no host version of it\n",
                 name.c_str());
  }
}

}  // namespace

CUresult launch(CUfunction kernel, std::uint64_t blocks, std::uint64_t block_threads, void** arguments,
                CUstream stream) {
  if (const CUresult failure = status()) return failure;
  if (!kernel) return CUDA_ERROR_INVALID_HANDLE;
  if (blocks == 0 || block_threads == 0 || block_threads > 1024) return CUDA_ERROR_INVALID_VALUE;
  if (kernel->host_code != nullptr)
    return enqueue(stream,
                   kernel->host_code->bind(kernel->name, blocks, static_cast<unsigned>(block_threads), arguments[0]));
  const auto host_kernel = std::ranges::find_if(
      host_kernels, [&](const HostKernel& each) { return kernel->name.find(each.name) != std::string::npos; });
  if (host_kernel != host_kernels.end()) return enqueue(stream, host_kernel->bind(arguments, *current()->gpu));
  warn_of_missing_host_kernel(kernel->name);
  return enqueue(stream, {});
}

}  // namespace fake
