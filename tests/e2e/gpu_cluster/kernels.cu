// The kernels are named so that tests/support/fake_gpus/kernels.cpp finds their host versions.

#include "tests/e2e/gpu_cluster/kernels.hpp"

using weft::detail::gpu::Pattern;

__global__ void test_weft_fill_pattern(std::uint32_t* words, Pattern pattern) {
  fill_for_thread(words, pattern, blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x);
}

__global__ void illegal_address(int* nowhere) { *nowhere = 1; }

void launch_fill(std::uint32_t* words, Pattern pattern, unsigned block_threads, cudaStream_t stream) {
  test_weft_fill_pattern<<<64, block_threads, 0, stream>>>(words, pattern);
}

void launch_illegal_address(cudaStream_t stream) { illegal_address<<<1, 1, 0, stream>>>(nullptr); }
