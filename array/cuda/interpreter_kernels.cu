#include "array/cuda/interpreter_job.hpp"

namespace interpreter = weft::detail::arrays::interpreter;

namespace {

__device__ std::int64_t this_thread() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::int64_t all_threads() { return std::int64_t{gridDim.x} * blockDim.x; }

}  // namespace

extern "C" __global__ void weft_array_fused(const interpreter::Job job) {
  interpreter::run_share(job, this_thread(), all_threads());
}

extern "C" __global__ void weft_array_merge(const interpreter::Merging merging) {
  interpreter::merge_share(merging, this_thread(), all_threads());
}
