#pragma once

#include <cstddef>

#include "array/math/reductions.hpp"

/// The CPU kernels, each of which loops over one tile. Every kernel is compiled for several instruction sets, and these
/// functions use the best one that the processor has.
namespace weft::detail::arrays {

/// Applies one step to `count` elements. The operands do not overlap `out`, and nothing past `count` is read or
/// written.
using Kernel = void (*)(const void* x, const void* y, const void* z, void* out, std::size_t count);

/// The kernel for a step that is not a leaf. The kernel of a `constant` takes its one value as `x`.
[[nodiscard]] Kernel kernel_for(const Step& step);
/// The kernel from Highway's math library for the step. Null if Highway lacks the function, or the processor has no
/// suitable vector instructions.
[[nodiscard]] Kernel vector_math_kernel_for(const Step& step);

/// Generates the uniform random numbers for the Philox counters `first + offsets[i]`.
void generate_uniform(std::uint32_t key, std::uint64_t first, const std::int64_t* offsets, double* out,
                      std::size_t count);

/// A tile's values, and the reduction states that they are added to.
struct ReductionTile {
  const void* values;
  std::size_t count;
  std::size_t row;  ///< The length of a row of values, which divides `count`.
  /// The distance between the states of neighbouring values in a row. 0 if the row has one state.
  std::int64_t stride;
  const std::int64_t* offsets;  ///< For each value, the index of its state in `states`.
  void* states;
  /// If the reduction takes positions, that of the value `i` is `first_position + position_offsets[i]`.
  std::int64_t first_position = 0;
  const std::int64_t* position_offsets = nullptr;
};
void reduce_tile(Reduction reduction, const ReductionTile& tile);

/// The values of a block of the shape (outer, rows, inner), and the states of the shape (groups, outer, inner) that
/// they are added to.
struct GroupedValues {
  const void* values;
  DType dtype;  ///< The reduction's input type. If that is float64 and `inner` is not 1, it may be float32 too.
  std::int64_t outer, rows, inner;
  const std::int32_t* groups;  ///< The group of each row.
  void* states;
};
/// The reduction must not take positions.
void reduce_groups(Reduction reduction, const GroupedValues& block);

}  // namespace weft::detail::arrays
