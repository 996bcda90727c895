#pragma once

#include "array/execution/cuda/device/reduce.cuh"
#include "array/execution/cuda/device/team.cuh"

/// The loop for operands that are contiguous along different axes. A block takes one square tile of the cross and inner
/// axes at a time. It reads a transposed leaf along the cross axis into shared memory, and takes it out along the inner
/// axis, so every read of global memory is coalesced. A team is a whole block, and a group is a warp.
namespace weft::detail::arrays::cuda {

inline constexpr int tile_groups = block_threads / tile_side;
inline constexpr int tile_elements_per_thread = tile_side / tile_groups;

/// The part of a tile that lies within the loop. A thread that is outside it reads the nearest element that is inside,
/// and does not use the value: without branches, all of a thread's loads are in flight together.
struct TileExtent {
  int cross, inner;
};

/// A tile in shared memory. The spare column puts the words of one column in different memory banks.
using SharedTile = Word[tile_side][tile_side + 1];

template <class Leaf>
__device__ __forceinline__ SharedTile& shared_tile() {
  __shared__ SharedTile tile;
  return tile;
}

template <class Kernel>
using TileValues = LeafValues<Kernel>[tile_elements_per_thread];

template <class Leaf, class Kernel>
__device__ __forceinline__ void load_from_tile(const Cursor<Kernel>& at, const Team& team, TileExtent extent,
                                               TileValues<Kernel>& values) {
  constexpr bool transposed = Leaf::access == Access::transposed;
#pragma unroll
  for (int i = 0; i < tile_elements_per_thread; ++i) {
    const int line = team.group + i * tile_groups;
    const int cross = min(transposed ? team.lane : line, extent.cross - 1);
    const int inner = min(transposed ? line : team.lane, extent.inner - 1);
    values[i][Leaf::index] = Leaf::read_at(at, Leaf::offset(at, inner) + cross * Leaf::stride(at, Kernel::rank - 2));
  }
}

template <class Leaf, class Kernel>
__device__ __forceinline__ void put_in_shared_tile(const Team& team, const TileValues<Kernel>& values) {
  if constexpr (Leaf::access == Access::transposed) {
#pragma unroll
    for (int i = 0; i < tile_elements_per_thread; ++i)
      shared_tile<Leaf>()[team.group + i * tile_groups][team.lane] = values[i][Leaf::index];
  }
}

template <class Leaf, class Kernel>
__device__ __forceinline__ void take_from_shared_tile(const Team& team, TileValues<Kernel>& values) {
  if constexpr (Leaf::access == Access::transposed) {
#pragma unroll
    for (int i = 0; i < tile_elements_per_thread; ++i)
      values[i][Leaf::index] = shared_tile<Leaf>()[team.lane][team.group + i * tile_groups];
  }
}

/// Gives each thread the leaves' values at its lane of the inner axis, for its lines of the cross axis.
template <class Kernel, class... Leaves>
__device__ __forceinline__ void read_tile(LeafList<Leaves...>, const Cursor<Kernel>& at, const Team& team,
                                          TileExtent extent, TileValues<Kernel>& values) {
  (load_from_tile<Leaves>(at, team, extent, values), ...);
  (put_in_shared_tile<Leaves, Kernel>(team, values), ...);
  __syncthreads();
  (take_from_shared_tile<Leaves, Kernel>(team, values), ...);
  __syncthreads();
}

/// Treats `number` as an index whose last digit counts the tiles along an axis. Removes that digit, and returns the
/// first index of its tile.
__device__ __forceinline__ std::int64_t take_tile_start(std::uint64_t& number, std::int64_t axis_length) {
  const std::uint64_t tiles = (static_cast<std::uint64_t>(axis_length) + tile_side - 1) / tile_side;
  const std::uint64_t tile = number % tiles;
  number /= tiles;
  return tile * tile_side;
}

/// Runs the loop. The tiles along an axis that the result keeps are the Geometry's segments, and the tiles along any
/// other axis count among its iterations.
template <class Kernel>
__device__ __forceinline__ void run_tiles(const typename Kernel::Parameters& arguments) {
  constexpr int cross = Kernel::rank - 2, inner = Kernel::rank - 1;
  constexpr bool keeps_cross = Kernel::keeps_cross, keeps_inner = Kernel::keeps_inner;
  constexpr int state_count = keeps_cross ? tile_elements_per_thread : 1;
  const Geometry& geometry = arguments.geometry;
  const Team team{geometry};
  std::uint64_t segment = team.segment;
  std::int64_t inner_start = keeps_inner ? take_tile_start(segment, arguments.shape[inner]) : 0;
  std::int64_t cross_start = keeps_cross ? segment * tile_side : 0;
  Cursor<Kernel> row{arguments};
  row.template advance_to<0, Kernel::kept_axes>(team.row);

  typename Kernel::State states[state_count];
#pragma unroll 1
  for (std::int64_t iteration = team.part; iteration < geometry.iterations; iteration += geometry.parts) {
    std::uint64_t number = iteration;
    if constexpr (!keeps_inner) inner_start = take_tile_start(number, arguments.shape[inner]);
    if constexpr (!keeps_cross)
      cross_start = Kernel::looped_axes == 0 ? number * tile_side : take_tile_start(number, arguments.shape[cross]);
    Cursor<Kernel> at = row;
    at.template advance_to<Kernel::kept_axes, Kernel::looped_axes>(number);
    at.advance(cross, cross_start);
    at.advance(inner, inner_start);
    const TileExtent extent{at_most(arguments.shape[cross] - cross_start, tile_side),
                            at_most(arguments.shape[inner] - inner_start, tile_side)};
    TileValues<Kernel> values;
    read_tile(typename Kernel::Leaves{}, at, team, extent, values);
    at.advance(cross, team.group);
#pragma unroll
    for (int i = 0; i < tile_elements_per_thread; ++i, at.advance(cross, tile_groups)) {
      if (team.group + i * tile_groups >= extent.cross || team.lane >= extent.inner) continue;
      const typename Kernel::Result result = Kernel::evaluate(values[i], arguments.constants);
      if constexpr (reduces<Kernel>)
        states[i % state_count].add(result);
      else
        Kernel::Output::write(at, team.lane, Vector<typename Kernel::Result, 1>{result});
    }
  }

  if constexpr (reduces<Kernel>) {
    const std::int64_t lines = keeps_cross ? arguments.shape[cross] : 1;
    const std::int64_t columns = keeps_inner ? arguments.shape[inner] : 1;
    const std::int64_t column = (keeps_inner ? inner_start : 0) + team.lane;
#pragma unroll
    for (int i = 0; i < state_count; ++i) {
      reduce_across_threads(states[i], keeps_inner ? warp_bits : 0, keeps_cross ? warp_bits : block_bits);
      const std::int64_t line = (keeps_cross ? cross_start : 0) + team.group + i * tile_groups;
      if (line < lines && column < columns)
        partial_states<Kernel>(arguments)[((team.part * geometry.rows + team.row) * lines + line) * columns + column] =
            states[i];
    }
  }
}

}  // namespace weft::detail::arrays::cuda
