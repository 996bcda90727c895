#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "array/base/source.hpp"
#include "array/math/step.hpp"

/// The program that a fused expression becomes. A task runs the program in one loop, which has the axes of the result.
namespace weft::detail::arrays {

inline constexpr const char* negative_power_message =
    "an integer cannot be raised to a negative integer power. Convert the base to a float with astype.";

/// Maps the loop's index to the index on one axis of an operand. The operand is at `start + step * i` when the loop's
/// `axis` is at `i`, and always at `start` if `axis` is `none`.
struct AxisMap {
  static constexpr std::int64_t none = -1;

  std::int64_t axis = none;
  std::int64_t start = 0;
  std::int64_t step = 0;

  bool operator<(const AxisMap& other) const {
    return std::tie(axis, start, step) < std::tie(other.axis, other.start, other.step);
  }
  template <class A>
  void serialize(A& a) {
    a(axis, start, step);
  }
};
/// An AxisMap for each axis of an operand. Slices, transposes and broadcasts are all expressed as views.
using View = std::vector<AxisMap>;

/// The view that reads an operand of this shape unchanged.
[[nodiscard]] inline View identity_view(const Shape& shape) {
  View view;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    view.push_back(shape[axis] == 1 ? AxisMap{} : AxisMap{static_cast<std::int64_t>(axis), 0, 1});
  return view;
}

/// An input of a program, and the view through which the loop reads the input.
struct Leaf {
  /// A leaf of `positions` is computed from its index, as `arange` and `random` are. The others are read from input
  /// blocks or from a file.
  enum class Kind : std::uint8_t { positions, blocks, file };

  Kind kind{};
  DType dtype{};
  Shape shape{};
  View view{};
  std::uint32_t key = 0;  ///< The Philox key, for a leaf of random numbers.
  /// The position of the first element, which for random numbers is the first Philox counter.
  std::uint64_t first = 0;
  /// Set only for a leaf of the kind `file`.
  std::optional<SourceInfo> file{};

  template <class A>
  void serialize(A& a) {
    a(kind, dtype, shape, view, key, first, file);
  }
};

/// A fused expression as straight-line code over registers. The result is the output of the last step.
struct FusedProgram {
  std::vector<Step> steps{};
  std::vector<Leaf> leaves{};
  std::uint16_t registers = 0;

  template <class A>
  void serialize(A& a) {
    a(steps, leaves, registers);
  }
};

/// Whether the program only loads one leaf, as a slice, a transpose or a rechunk does.
[[nodiscard]] inline bool is_copy_only(const FusedProgram& program) {
  return program.steps.size() == 1 && program.steps[0].op == Op::load;
}

}  // namespace weft::detail::arrays
