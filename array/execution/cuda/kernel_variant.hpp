#pragma once

#include "array/execution/common/regions.hpp"
#include "array/execution/cuda/device/arguments.hpp"

namespace weft::detail::arrays::cuda {

/// Which of the loops in array/execution/cuda/device/ a kernel uses.
enum class Loop : std::uint8_t { rows, columns, tiles };

/// Everything that is fixed in a compiled kernel, besides the operations and types of its program. A variant holds no
/// length, stride, constant or seed, so that one kernel serves every chunk and every iteration of a user's loop.
/// device/arguments.hpp explains the kinds of axes.
struct KernelVariant {
  Loop loop = Loop::rows;
  int kept_axes = 0;  ///< `kept_axes` and `looped_axes` count the axes before the cross and inner axes.
  int looped_axes = 0;
  bool keeps_cross = false;  ///< `keeps_cross` and `keeps_inner` say whether a reduction's result has those axes.
  bool keeps_inner = false;
  int width = 1;                   ///< The number of elements in a vector.
  bool inlines_functions = true;   ///< False for a long program, which would take NVRTC too long.
  int unroll = 1;                  ///< The number of vectors that a thread loads before it uses the first.
  std::vector<Access> operands{};  ///< How each leaf is accessed, and last the result.

  [[nodiscard]] int rank() const { return kept_axes + looped_axes + (loop == Loop::tiles ? 2 : 1); }
};

/// Whether the operation takes tens of instructions or more.
[[nodiscard]] bool is_long_operation(Op op);

/// Chooses the variant that accesses the region's memory most efficiently, and reorders and coalesces the region's axes
/// to match.
[[nodiscard]] KernelVariant choose_variant(const FusedProgram& program, Reduction reduction, Region& region);

}  // namespace weft::detail::arrays::cuda
