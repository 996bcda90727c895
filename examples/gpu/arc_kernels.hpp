#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

/// Writes `count` elements of the random array, from `first` on.
void launch_random(double* values, std::uint64_t count, std::uint64_t first, cudaStream_t stream);

inline constexpr unsigned partial_sums = 1024;

/// Writes `partial_sums` values, which add up to the sum of arcsin(x) + arccos(y) over `count` pairs.
void launch_arc_sum(const double* pairs, std::uint64_t count, double* sums, cudaStream_t stream);
