#pragma once

#include "array/cuda/device/arguments.hpp"
#include "array/pieces.hpp"

namespace weft::detail::arrays::cuda {

/// Which of the loops in array/cuda/device/ a kernel has.
enum class Loop : std::uint8_t { rows, columns, tiles };

/// All that is fixed in a compiled kernel, besides the operations and types of its program. It holds no length, stride,
/// constant or seed, so that one kernel serves every chunk and every turn of a user's loop.
struct Variant {
  Loop loop = Loop::rows;
  int kept_axes = 0;  ///< This and the next count the axes before the cross and inner ones.
  int looped_axes = 0;
  bool keeps_cross = false;  ///< Whether a reduction's result has that axis.
  bool keeps_inner = false;
  int width = 1;                   ///< The elements in a vector.
  bool inlines_functions = true;   ///< False for a long program, which would take NVRTC too long.
  int unroll = 1;                  ///< The vectors that a thread loads before it uses the first.
  std::vector<Access> operands{};  ///< The leaves, and then the result.

  [[nodiscard]] int rank() const { return kept_axes + looped_axes + (loop == Loop::tiles ? 2 : 1); }
};

/// Whether the operation takes tens of instructions or more.
[[nodiscard]] bool is_long_operation(Op op);

/// Chooses the variant that moves the piece's memory best. It reorders and joins the piece's axes to suit.
[[nodiscard]] Variant choose_variant(const Program& program, Fold fold, Piece& piece);

}  // namespace weft::detail::arrays::cuda
