#include "bench/gpu/empty_kernel.hpp"

__global__ void empty_kernel() {}

void launch_empty_kernel(cudaStream_t stream) { empty_kernel<<<1, 1, 0, stream>>>(); }
