#pragma once

#include <optional>
#include <vector>

#include "array/base/program.hpp"
#include "array/base/segments.hpp"
#include "array/math/reductions.hpp"

namespace weft::detail::arrays {

/// Describes how the merged states of a reduction become a chunk of its result.
struct Finalizer {
  DType dtype{};
  Shape shape{};
  /// What each result is divided by. For `nan_moments`, whose states count their own elements, it is NumPy's `ddof`.
  double divisor = 1;
  bool takes_sqrt = false;

  template <class A>
  void serialize(A& a) {
    a(dtype, shape, divisor, takes_sqrt);
  }
};

/// Describes the task that computes or reduces one chunk: a loop over `box` that runs `program`. The task's other
/// argument lists the input blocks, leaf after leaf, and for each leaf in C order of its segments.
struct ChunkSpec {
  FusedProgram program{};
  Box box{};
  std::vector<Segments> segments{};  ///< The segments of each leaf.
  Reduction reduction = Reduction::none;
  Shape reduced{};                       ///< The axes that are reduced.
  std::optional<Finalizer> finalizer{};  ///< Without a finalizer, a reduction returns its states.

  template <class A>
  void serialize(A& a) {
    a(program, box, segments, reduction, reduced, finalizer);
  }
};

/// Describes a task that copies `part` of its only input, a block of this type and shape.
[[nodiscard]] inline ChunkSpec copy_spec(DType dtype, const Shape& shape, const Box& part) {
  Segments whole_block;
  for (std::size_t axis = 0; axis < part.shape.size(); ++axis)
    whole_block.push_back({{.stop = part.start[axis] + part.shape[axis], .start = 0, .length = shape[axis]}});
  const Leaf leaf{Leaf::Kind::blocks, dtype, shape, identity_view(shape)};
  return {.program = {{{Op::load, dtype, dtype}}, {leaf}, 1}, .box = part, .segments = {whole_block}};
}

/// Completes the program of a reduction that `takes_positions`, of an array of this shape.
inline void add_position_leaf(ChunkSpec& spec, const Shape& shape) {
  Shape reduced = repeated(shape.size(), 1);
  for (const std::int64_t axis : spec.reduced) reduced[axis] = shape[axis];
  spec.program.leaves.push_back({Leaf::Kind::positions, DType::int64, reduced, identity_view(reduced)});
  spec.segments.emplace_back();
}

/// The shape of the task's box, with length 1 on each reduced axis.
[[nodiscard]] inline Shape result_shape(const ChunkSpec& spec) {
  Shape shape = spec.box.shape;
  for (const std::int64_t axis : spec.reduced) shape[axis] = 1;
  return shape;
}

}  // namespace weft::detail::arrays
