#include "tests/support/fake_gpus/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <set>
#include <span>
#include <string_view>

#include "array/cuda/interpreter_job.hpp"
#include "examples/gpu/arc_kernels.hpp"
#include "examples/gpu/arc_math.hpp"
#include "tests/support/fake_gpus/engine.hpp"
#include "tests/support/fake_gpus/host_module.hpp"
#include "tests/support/fake_gpus/memory.hpp"
#include "worker/gpu/kernel_math.hpp"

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
bool on_card(const T* start, std::uint64_t count) {
  return count == 0 || space_of(start, count * sizeof(T)) == Space::device;
}

/// Grid-stride loops give one result for any number of threads, and a few are kinder to the host's caches.
constexpr std::uint64_t threads = 3;

Work fill_pattern(void** arguments, const Gpu& gpu) {
  return [words = argument<std::uint32_t*>(arguments, 0), pattern = argument<Pattern>(arguments, 1), &gpu] {
    if (!on_card(words, pattern.count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread) fill_share(words, pattern, thread, threads);
    const Fault fault = gpu.fault();
    if (fault == Fault::wrong || (fault == Fault::memory && pattern.count >= 1 << 18))
      words[pattern.count / 2] ^= 0x400;
    return CUDA_SUCCESS;
  };
}

Work check_pattern(void** arguments, const Gpu&) {
  return [words = argument<std::uint32_t*>(arguments, 0), pattern = argument<Pattern>(arguments, 1),
          total = argument<std::uint64_t*>(arguments, 2)] {
    if (!on_card(words, pattern.count) || !on_card(total, 1)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread)
      *total += wrong_in_share(words, pattern, thread, threads);
    return CUDA_SUCCESS;
  };
}

Work arc_random(void** arguments, const Gpu&) {
  return [values = argument<double*>(arguments, 0), count = argument<std::uint64_t>(arguments, 1),
          first = argument<std::uint64_t>(arguments, 2)] {
    if (!on_card(values, count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t i = 0; i < count; ++i) values[i] = random_at(first + i);
    return CUDA_SUCCESS;
  };
}

Work arc_total(void** arguments, const Gpu&) {
  return [pairs = argument<double*>(arguments, 0), count = argument<std::uint64_t>(arguments, 1),
          sums = argument<double*>(arguments, 2)] {
    if (!on_card(pairs, 2 * count) || !on_card(sums, partial_sums)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    std::fill_n(sums, partial_sums, 0.0);
    for (std::uint64_t thread = 0; thread < threads; ++thread) sums[thread] = arc_share(pairs, count, thread, threads);
    return CUDA_SUCCESS;
  };
}

/// Whether every element that the job can reach through `place` is in the card's memory.
bool reaches_card(const interpreter::Job& job, const interpreter::Place& place, weft::array::DType dtype) {
  std::uint64_t lowest = place.first, highest = place.first;
  for (int axis = 0; axis < interpreter::max_axes; ++axis)
    (place.strides[axis] < 0 ? lowest : highest) += (job.shape[axis] - 1) * place.strides[axis];
  return arrays::with_type(dtype, [&](auto zero) {
    return on_card(static_cast<decltype(zero)*>(place.data) + lowest, highest - lowest + 1);
  });
}

bool are_states_on_card(const void* states, arrays::Fold fold, std::int64_t count) {
  return with_fold(fold, [&](auto empty) { return on_card(static_cast<const decltype(empty)*>(states), count); });
}

Work array_fused(void** arguments, const Gpu&) {
  return [job = argument<interpreter::Job>(arguments, 0)] {
    if (!on_card(job.steps, job.step_count)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (const arrays::Step& step : std::span{job.steps, job.step_count}) {
      if (step.op == arrays::Op::constant || step.op >= arrays::Op::cast) continue;
      const interpreter::Place* leaf = job.leaves + step.word;
      if (!on_card(leaf, 1) || (step.op == arrays::Op::load && !reaches_card(job, *leaf, step.type)))
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    if (job.fold == arrays::Fold::none ? !reaches_card(job, job.result, job.steps[job.step_count - 1].result)
                                       : !are_states_on_card(job.result.data, job.fold, job.rows * job.lanes))
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread) run_share(job, thread, threads);
    return CUDA_SUCCESS;
  };
}

Work array_merge(void** arguments, const Gpu&) {
  return [merging = argument<interpreter::Merging>(arguments, 0)] {
    if (!are_states_on_card(merging.from, merging.fold, merging.rows * merging.lanes) ||
        !are_states_on_card(merging.to, merging.fold, merging.rows * merging.groups))
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (std::uint64_t thread = 0; thread < threads; ++thread) merge_share(merging, thread, threads);
    return CUDA_SUCCESS;
  };
}

Work illegal_address(void**, const Gpu&) {
  return [] { return CUDA_ERROR_ILLEGAL_ADDRESS; };
}

struct Twin {
  std::string_view name;  ///< Any part of the kernel's name, since that may be mangled.
  Work (*bind)(void** arguments, const Gpu& gpu);
};

constexpr std::array twins{Twin{"weft_fill_pattern", fill_pattern}, Twin{"weft_check_pattern", check_pattern},
                           Twin{"arc_random", arc_random},          Twin{"arc_total", arc_total},
                           Twin{"weft_array_fused", array_fused},   Twin{"weft_array_merge", array_merge},
                           Twin{"illegal_address", illegal_address}};

void note_missing_twin(const std::string& name) {
  static std::mutex mutex;
  static auto* const noted = new std::set<std::string>;
  const std::lock_guard lock{mutex};
  if (noted->insert(name).second) {
    std::fprintf(stderr, "with-fake-gpus: %s does nothing, as tests/support/fake_gpus/kernels.cpp has no twin for it\n",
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
  const auto twin =
      std::ranges::find_if(twins, [&](const Twin& each) { return kernel->name.find(each.name) != std::string::npos; });
  if (twin != twins.end()) return enqueue(stream, twin->bind(arguments, *current()->gpu));
  note_missing_twin(kernel->name);
  return enqueue(stream, {});
}

}  // namespace fake
