#include "array/execution/cuda/interpreter_thread.hpp"

namespace interpreter = weft::detail::arrays::interpreter;

namespace {

__device__ std::int64_t this_thread() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ std::int64_t all_threads() { return std::int64_t{gridDim.x} * blockDim.x; }

}  // namespace

extern "C" __global__ void weft_array_fused(const interpreter::FusedArguments arguments) {
  interpreter::run_thread(arguments, this_thread(), all_threads());
}

extern "C" __global__ void weft_array_merge(const interpreter::MergeArguments arguments) {
  interpreter::merge_thread(arguments, this_thread(), all_threads());
}
