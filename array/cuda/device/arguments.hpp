#pragma once

#include <cstdint>

/// What the host and a compiled kernel agree on.
///
/// A kernel sees the axes of its loop in this order: those that the result keeps, those that threads loop over, and
/// last the *inner* axis, along which neighbouring threads lie. A tiled kernel has a *cross* axis just before that.
namespace weft::detail::arrays::cuda {

inline constexpr int block_bits = 8;
inline constexpr int block_threads = 1 << block_bits;
inline constexpr int warp_bits = 5;
/// The side of a tile, which is as wide as a warp.
inline constexpr int tile_side = 1 << warp_bits;

/// How an operand is addressed along the inner axis.
enum class Access : std::uint8_t {
  vector,      ///< Contiguous and aligned, so that one instruction moves several elements.
  contiguous,  ///< With stride 1, at any alignment.
  broadcast,   ///< With stride 0.
  strided,
  transposed,  ///< Contiguous along the cross axis, so it is read in tiles through shared memory.
  position,    ///< Not in memory: its value is its position, as for `arange` and `random`.
};

/// How a loop is shared out. A *team* is a power of two of consecutive threads in one block, which reduce their states
/// to one. Teams are numbered by row, then part, then segment.
struct Geometry {
  std::int64_t rows = 1;        ///< Index combinations of the kept outer axes.
  std::int64_t iterations = 1;  ///< Index combinations of the looped axes.
  std::int64_t parts = 1;       ///< The teams of a row that take turns at those iterations.
  std::int64_t segments = 1;    ///< The stretches of the inner axis, or the kept tiles, that each have their own teams.
  std::int64_t segment_length = 1;
  std::int32_t team_bits = 0;  ///< The logarithm of a team's size.
  std::int32_t lane_bits = 0;  ///< The logarithm of how many of its threads lie side by side along the inner axis.
};

template <int rank>
struct OperandAddress {
  void* data;
  std::uint64_t first;  ///< In elements, as are the strides.
  std::int64_t strides[rank];
};

/// The parameter of the main kernel. All after the geometry is 64-bit words, which the host writes in this order.
template <int rank, int operand_count, int constant_count>
struct Arguments {
  Geometry geometry;
  std::int64_t shape[rank];
  OperandAddress<rank> operands[operand_count];  ///< The leaves, and then the result or the partial states.
  std::uint64_t constants[constant_count];
};

/// The parameter of the kernel that merges `copies` arrays of `count` partial states into one.
struct MergeArguments {
  const void* partial_states = nullptr;
  void* states = nullptr;
  std::int64_t count = 0;
  std::int64_t copies = 0;
  std::int32_t state_bits = 0;  ///< The logarithm of how many states a block makes.
};

}  // namespace weft::detail::arrays::cuda
