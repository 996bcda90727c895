#pragma once

#include "array/execution/cuda/device/operands.cuh"
#include "array/math/reductions.hpp"

/// Reductions within a thread, a warp and a block. Their order depends on the geometry alone, and there are no atomic
/// operations, so every run gives the same bits.
namespace weft::detail::arrays::cuda {

/// The state of a kernel that writes its elements and reduces nothing.
struct NoState {};

template <class Kernel>
inline constexpr bool reduces = !std::is_same_v<typename Kernel::State, NoState>;

template <class State, class T, int count>
__device__ __forceinline__ void add_all(State& state, const T (&values)[count]) {
#pragma unroll
  for (int i = 0; i < count; ++i) state.add(values[i]);
}

/// Adds several values with one division, where `Moments::add` would divide once for each. `count` is a power of two.
template <int count>
__device__ __forceinline__ void add_all(Moments& state, const double (&values)[count]) {
  Moments batch{count, state.count == 0 ? values[0] : state.origin};
#pragma unroll
  for (int i = 0; i < count; ++i) batch.mean += (values[i] - batch.origin) * (1.0 / count);
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const double distance = (values[i] - batch.origin) - batch.mean;
    batch.squares += distance * distance;
  }
  state.merge(batch);
}

/// Merges the states of the threads whose numbers differ only in the bits from `low_bit` up to `high_bit`. The thread
/// in which those bits are zero gets the result. Every thread of the block must make the call, with the same bits.
template <class State>
__device__ __forceinline__ void reduce_across_threads(State& state, int low_bit, int high_bit) {
  constexpr int word_count = sizeof(State) / sizeof(Word);
  __shared__ Word exchange[word_count][block_threads];
#pragma unroll 1
  for (int bit = low_bit; bit < high_bit; ++bit) {
    Word words[word_count];
    memcpy(words, &state, sizeof state);
    if (bit < warp_bits) {
#pragma unroll
      for (int i = 0; i < word_count; ++i) words[i] = __shfl_xor_sync(~0U, words[i], 1 << bit);
    } else {
#pragma unroll
      for (int i = 0; i < word_count; ++i) exchange[i][threadIdx.x] = words[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < word_count; ++i) words[i] = exchange[i][threadIdx.x ^ (1 << bit)];
      __syncthreads();
    }
    State other;
    memcpy(static_cast<void*>(&other), words, sizeof other);
    state.merge(other);
  }
}

template <class State>
__device__ __forceinline__ void merge_partial_states(const MergeArguments& arguments) {
  const int state_bits = arguments.state_bits;
  const std::int64_t index = (std::int64_t{blockIdx.x} << state_bits) + (threadIdx.x & ((1 << state_bits) - 1));
  const int first_copy = threadIdx.x >> state_bits;
  State state;
  if (index < arguments.count) {
    const State* const partial = static_cast<const State*>(arguments.partial_states) + index;
#pragma unroll 4
    for (std::int64_t copy = first_copy; copy < arguments.copies; copy += block_threads >> state_bits)
      state.merge(State{partial[copy * arguments.count]});
  }
  reduce_across_threads(state, state_bits, block_bits);
  if (first_copy == 0 && index < arguments.count) static_cast<State*>(arguments.states)[index] = state;
}

}  // namespace weft::detail::arrays::cuda
