#pragma once

#include "array/execution/cuda/device/operands.cuh"

namespace weft::detail::arrays::cuda {

/// The calling thread's place in a Geometry.
struct Team {
  __device__ __forceinline__ explicit Team(const Geometry& geometry) {
    const int member = threadIdx.x & ((1 << geometry.team_bits) - 1);
    const std::uint64_t number = (std::uint64_t{blockIdx.x} * block_threads + threadIdx.x) >> geometry.team_bits;
    const std::uint64_t segments = geometry.segments, parts = geometry.parts;
    segment = number % segments;
    part = number / segments % parts;
    row = number / segments / parts;
    has_work = row < geometry.rows;
    lanes = 1 << geometry.lane_bits;
    lane = member & (lanes - 1);
    group = member >> geometry.lane_bits;
    first_iteration = (part << (geometry.team_bits - geometry.lane_bits)) + group;
    iteration_step = geometry.parts << (geometry.team_bits - geometry.lane_bits);
  }

  std::int64_t row, part, segment;
  bool has_work;  ///< False for the threads that only fill up the last block.
  int lanes;
  int lane;  ///< The thread's place along the inner axis.
  /// Which of the team's groups of `lanes` threads has this thread. The groups take turns at the iterations.
  int group;
  std::int64_t first_iteration, iteration_step;
};

/// Where a kernel leaves its states: one array for each part, with a state for each element of the result.
template <class Kernel>
__device__ __forceinline__ typename Kernel::State* partial_states(const typename Kernel::Parameters& arguments) {
  return static_cast<typename Kernel::State*>(arguments.operands[Kernel::leaf_count].data);
}

__device__ __forceinline__ int at_most(std::int64_t value, std::int64_t limit) {
  return static_cast<int>(value < limit ? value : limit);
}

}  // namespace weft::detail::arrays::cuda
