#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "array/base/runs.hpp"
#include "array/base/source.hpp"
#include "array/math/step.hpp"

/// The program that a fused expression becomes. A task runs the program in one loop, which has the axes of the result.
namespace weft::detail::arrays {

inline constexpr const char* negative_power_message =
    "an integer cannot be raised to a negative integer power. Convert the base to a float with astype.";

/// Maps the loop's index to the index on one axis of an operand. The operand is at `start + step * i` when the loop's
/// `axis` is at `i`, and always at `start` if `axis` is `none`. A piecewise map has `runs` in place of that rule.
struct AxisMap {
  static constexpr std::int64_t none = -1;
  /// The `step` of a piecewise map. It tells the decoder that runs follow.
  static constexpr std::int64_t piecewise = std::numeric_limits<std::int64_t>::min();

  std::int64_t axis = none;
  std::int64_t start = 0;
  std::int64_t step = 0;
  std::shared_ptr<const Runs> runs{};

  /// The map that follows `runs` along the loop's `axis`. It is piecewise only if there are several.
  [[nodiscard]] static AxisMap along(std::int64_t axis, Runs runs) {
    if (runs.size() > 1) return {axis, 0, piecewise, std::make_shared<const Runs>(std::move(runs))};
    const Run& only = runs.at(0);
    return only.step == 0 ? AxisMap{none, only.first, 0} : AxisMap{axis, only.position(0), only.step};
  }
  /// The operand's index when the loop's `axis` is at `index`.
  [[nodiscard]] std::int64_t position(std::int64_t index) const {
    return runs ? run_at(*runs, index)->position(index) : start + step * index;
  }

  bool operator<(const AxisMap& other) const {
    if (runs && other.runs && axis == other.axis) return runs != other.runs && *runs < *other.runs;
    return std::tie(axis, start, step) < std::tie(other.axis, other.start, other.step);
  }
  template <class A>
  void serialize(A& a) {
    a(axis, start, step);
    if (step == piecewise) a(runs);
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
