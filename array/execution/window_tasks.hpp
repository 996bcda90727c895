#pragma once

#include "array/execution/common/loops.hpp"

/// The tasks of running sums and of moving windows. After the blocks of its loops, each takes blocks of states, which
/// stand for whole chunks that the loops leave out. Checkpoints store the names under which the tasks are registered.
namespace weft::detail::arrays {

/// A window that moves along an axis.
struct Window {
  Reduction reduction{};  ///< One of those that skip NaN.
  std::int64_t axis = 0;
  /// The window of position `i` reaches from `i - before` to `i + after`, and may reach beyond the array.
  std::int64_t before = 0, after = 0;
  std::int64_t min_count = 1;  ///< Fewer elements than this give NaN.
  std::int64_t ddof = 0;
  bool takes_sqrt = false;

  template <class A>
  void serialize(A& a) {
    a(reduction, axis, before, after, min_count, ddof, takes_sqrt);
  }
};

/// The running sums of the loop's box along `axis`. The states are the sums of all that lies before the box.
Block cumsum_chunk(const Loop& loop, std::int64_t axis, const std::vector<Block>& blocks);
/// Reduces the windows of the positions in `box`. The loops and the states together cover what those windows reach of
/// the array, and the states lie within every one of the windows.
Block rolling_chunk(const Window& window, const Box& box, DType dtype, const std::vector<Loop>& loops,
                    const std::vector<Block>& blocks);

}  // namespace weft::detail::arrays
