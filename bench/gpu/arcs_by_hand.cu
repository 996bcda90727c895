// A hand-written kernel for one chunk of the workload `arcs`, as a bound on its speed. A block sums one row, whose
// elements are contiguous. The sum is not compensated, and its order differs from run to run.

// Philox2x32-10, the generator that weft uses.
__device__ double uniform(unsigned long long index, unsigned key) {
  unsigned a = index, b = index >> 32;
  for (int round = 0; round < 10; ++round, key += 0x9E3779B9u) {
    const unsigned long long product = 0xD256D193ull * a;
    a = (product >> 32) ^ key ^ b;
    b = product;
  }
  return __longlong_as_double(0x3FF0000000000000ull | (((unsigned long long)a << 32 | b) >> 12)) - 1.0;
}

extern "C" __global__ void arcs(double* rows, unsigned long long first, unsigned width) {
  double sum = 0;
  first += (unsigned long long)blockIdx.x * width;
  for (unsigned i = threadIdx.x; i < width; i += blockDim.x)
    sum += asin(uniform(first + i, 1)) + acos(uniform(first + i, 2));
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) atomicAdd(rows + blockIdx.x, sum);
}
