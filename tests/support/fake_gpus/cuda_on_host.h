// The declarations that NVRTC gives a kernel without any #include, written for the host's compiler. thread_block.cpp
// defines the functions.
#pragma once

#include <math.h>
#include <string.h>

#undef HUGE_VAL
#undef isnan

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
// Only one block runs at a time, so a static variable can serve as shared memory.
#define __shared__ static

extern "C" {
struct FakeIndex {
  unsigned x;
};
extern FakeIndex fake_thread_index, fake_block_index;
void fake_barrier();
unsigned long long fake_shuffle_xor(unsigned long long value, int lane_mask);
}

#define threadIdx fake_thread_index
#define blockIdx fake_block_index

inline void __syncthreads() { fake_barrier(); }

inline unsigned long long __shfl_xor_sync(unsigned members, unsigned long long value, int lane_mask) {
  if (members != ~0U || lane_mask >= 32) __builtin_trap();
  return fake_shuffle_xor(value, lane_mask);
}

inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline int min(int a, int b) { return a < b ? a : b; }
