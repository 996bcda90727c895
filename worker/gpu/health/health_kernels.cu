#include <cub/block/block_reduce.cuh>

#include "worker/gpu/health/test_pattern.hpp"

using weft::detail::gpu::Pattern;

namespace {

__device__ std::uint64_t this_thread() { return std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::uint64_t all_threads() { return std::uint64_t{gridDim.x} * blockDim.x; }

}  // namespace

extern "C" __global__ void weft_fill_pattern(std::uint32_t* words, Pattern pattern) {
  fill_for_thread(words, pattern, this_thread(), all_threads());
}

extern "C" __global__ void weft_check_pattern(const std::uint32_t* words, Pattern pattern, unsigned long long* total) {
  using Reduce = cub::BlockReduce<unsigned long long, weft::detail::gpu::check_block_threads>;
  __shared__ Reduce::TempStorage scratch;
  const unsigned long long wrong =
      Reduce(scratch).Sum(count_wrong_for_thread(words, pattern, this_thread(), all_threads()));
  if (threadIdx.x == 0 && wrong != 0) atomicAdd(total, wrong);
}
