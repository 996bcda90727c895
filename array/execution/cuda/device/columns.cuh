#pragma once

#include "array/execution/cuda/device/reduce.cuh"
#include "array/execution/cuda/device/team.cuh"

/// The loop of reductions that keep the inner axis: each thread stays with one vector of columns, and steps down them.
namespace weft::detail::arrays::cuda {

/// Adds `unroll` iterations to the state of each column. All loads come before the first use.
template <int unroll, class Kernel>
__device__ __forceinline__ void add_iterations(const Cursor<Kernel>& top, std::int64_t first, std::int64_t step,
                                               typename Kernel::State (&states)[Kernel::width]) {
  LeafValues<Kernel> leaves[unroll][Kernel::width];
#pragma unroll
  for (int u = 0; u < unroll; ++u) {
    Cursor<Kernel> at = top;
    at.template advance_to<Kernel::kept_axes, Kernel::looped_axes>(first + u * step);
    read_leaves(typename Kernel::Leaves{}, at, 0, leaves[u]);
  }
#pragma unroll
  for (int column = 0; column < Kernel::width; ++column) {
    typename Kernel::Result results[unroll];
#pragma unroll
    for (int u = 0; u < unroll; ++u) results[u] = Kernel::evaluate(leaves[u][column], top.arguments.constants);
    add_all(states[column], results);
  }
}

/// Runs the loop. The length of the inner axis must be a multiple of the kernel's width.
template <class Kernel>
__device__ __forceinline__ void run_columns(const typename Kernel::Parameters& arguments) {
  constexpr int inner = Kernel::rank - 1, width = Kernel::width, unroll = Kernel::unroll;
  const Geometry& geometry = arguments.geometry;
  const Team team{geometry};
  const std::int64_t column = team.segment * geometry.segment_length + team.lane * width;
  const bool has_work = team.has_work && column < arguments.shape[inner];
  typename Kernel::State states[width];
  if (has_work) {
    Cursor<Kernel> top{arguments};
    top.template advance_to<0, Kernel::kept_axes>(team.row);
    top.advance(inner, column);
    const std::int64_t step = team.iteration_step;
    std::int64_t i = team.first_iteration;
    if constexpr (unroll > 1) {
#pragma unroll 1
      for (; i + (unroll - 1) * step < geometry.iterations; i += unroll * step)
        add_iterations<unroll>(top, i, step, states);
    }
#pragma unroll 1
    for (; i < geometry.iterations; i += step) add_iterations<1>(top, i, step, states);
  }
  const std::int64_t first_state = (team.part * geometry.rows + team.row) * arguments.shape[inner] + column;
#pragma unroll
  for (int i = 0; i < width; ++i) {
    reduce_across_threads(states[i], geometry.lane_bits, geometry.team_bits);
    if (has_work && team.group == 0) partial_states<Kernel>(arguments)[first_state + i] = states[i];
  }
}

}  // namespace weft::detail::arrays::cuda
