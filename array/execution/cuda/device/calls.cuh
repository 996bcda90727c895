#pragma once

#include "array/math/philox.hpp"
#include "array/math/scalar.hpp"

/// The long operations as functions that are not inlined. A long program calls these, which keeps its compile time
/// short.
namespace weft::detail::arrays::cuda {

template <Op op, class T>
__device__ __noinline__ T call(T x, T y) {
  return apply<op>(x, y);
}

static __device__ __noinline__ double call_uniform(std::uint64_t counter, std::uint32_t key) {
  return philox::uniform(counter, key);
}

}  // namespace weft::detail::arrays::cuda
