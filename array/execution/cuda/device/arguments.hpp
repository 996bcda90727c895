#pragma once

#include <cstdint>

/// The types that the host and a compiled kernel share.
///
/// A kernel sees the axes of its loop in this order: the axes that the result keeps, the axes that threads loop over,
/// and last the *inner* axis, along which neighbouring threads lie. A tiled kernel has a *cross* axis just before the
/// inner axis.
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

/// How a loop is divided among threads. A *team* is a group of consecutive threads in one block, which reduce their
/// states to one. Its size is a power of two. Teams are numbered by row, then part, then segment.
struct Geometry {
  std::int64_t rows = 1;        ///< The number of index combinations of the kept outer axes.
  std::int64_t iterations = 1;  ///< The number of index combinations of the looped axes.
  std::int64_t parts = 1;       ///< The number of teams that share the iterations of one row.
  std::int64_t segments = 1;    ///< The number of ranges of the inner axis, or of kept tiles. Each has its own teams.
  std::int64_t segment_length = 1;
  std::int32_t team_bits = 0;  ///< The base-2 logarithm of a team's size.
  /// The base-2 logarithm of how many threads of a team lie side by side along the inner axis.
  std::int32_t lane_bits = 0;
};

/// Where an operand's elements lie in GPU memory.
template <int rank>
struct OperandAddress {
  void* data;
  std::uint64_t first;  ///< The offset of the first element. Offsets and strides are in elements.
  std::int64_t strides[rank];
};

/// The parameter of the main kernel. Everything after `geometry` is a 64-bit word, and the host writes the words in
/// this order.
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
  std::int32_t state_bits = 0;  ///< The base-2 logarithm of how many states one block produces.
};

}  // namespace weft::detail::arrays::cuda
