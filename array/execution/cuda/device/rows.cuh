#pragma once

#include "array/execution/cuda/device/reduce.cuh"
#include "array/execution/cuda/device/team.cuh"

/// The loop of element-wise kernels, and of reductions over the inner axis: threads step along that axis.
namespace weft::detail::arrays::cuda {

/// Handles `unroll` vectors of `width` elements. All loads come before the first use, so they are in flight together.
template <int width, int unroll, class Kernel>
__device__ __forceinline__ void process_vectors(const Cursor<Kernel>& at, int first, int step,
                                                typename Kernel::State& state) {
  using Result = typename Kernel::Result;
  LeafValues<Kernel> leaves[unroll][width];
#pragma unroll
  for (int u = 0; u < unroll; ++u) read_leaves(typename Kernel::Leaves{}, at, first + u * step, leaves[u]);
  if constexpr (reduces<Kernel>) {
    Result results[unroll * width];
#pragma unroll
    for (int i = 0; i < unroll * width; ++i)
      results[i] = Kernel::evaluate(leaves[i / width][i % width], at.arguments.constants);
    add_all(state, results);
  } else {
#pragma unroll
    for (int u = 0; u < unroll; ++u) {
      Vector<Result, width> results;
#pragma unroll
      for (int i = 0; i < width; ++i) results.elements[i] = Kernel::evaluate(leaves[u][i], at.arguments.constants);
      Kernel::Output::write(at, first + u * step, results);
    }
  }
}

template <class Kernel>
__device__ __forceinline__ void run_rows(const typename Kernel::Parameters& arguments) {
  constexpr int inner = Kernel::rank - 1, width = Kernel::width, batch = width * Kernel::unroll;
  const Geometry& geometry = arguments.geometry;
  const Team team{geometry};
  typename Kernel::State state;
  if (team.has_work) {
    const std::int64_t start = team.segment * geometry.segment_length;
    const int length = at_most(arguments.shape[inner] - start, geometry.segment_length);
    Cursor<Kernel> row{arguments};
    row.template advance_to<0, Kernel::kept_axes>(team.row);
    row.advance(inner, start);
#pragma unroll 1
    for (std::int64_t i = team.first_iteration; i < geometry.iterations; i += team.iteration_step) {
      Cursor<Kernel> at = row;
      at.template advance_to<Kernel::kept_axes, Kernel::looped_axes>(i);
      int done = 0;
      if constexpr (batch > 1) {
#pragma unroll 1
        for (; done + batch * team.lanes <= length; done += batch * team.lanes)
          process_vectors<width, Kernel::unroll>(at, done + team.lane * width, team.lanes * width, state);
      }
      // Stepping the cursor takes fewer instructions than multiplying by each stride.
      at.advance(inner, done + team.lane);
#pragma unroll 1
      for (int left = length - done - team.lane; left > 0; left -= team.lanes, at.advance(inner, team.lanes))
        process_vectors<1, 1>(at, 0, 0, state);
    }
  }
  if constexpr (reduces<Kernel>) {
    reduce_across_threads(state, 0, geometry.team_bits);
    if (team.has_work && team.lane == 0 && team.group == 0)
      partial_states<Kernel>(arguments)[(team.part * geometry.segments + team.segment) * geometry.rows + team.row] =
          state;
  }
}

}  // namespace weft::detail::arrays::cuda
