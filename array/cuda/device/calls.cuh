#pragma once

#include "array/math/philox.hpp"
#include "array/math/scalar.hpp"

/// The long operations as real functions, for programs that are too long to have a copy of each wherever it is used.
namespace weft::detail::arrays::cuda {

template <Op op, class T>
__device__ __noinline__ T call(T x, T y) {
  return apply<op>(x, y);
}

static __device__ __noinline__ double call_uniform(std::uint64_t counter, std::uint32_t key) {
  return philox::uniform(counter, key);
}

}  // namespace weft::detail::arrays::cuda
