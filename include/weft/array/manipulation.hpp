#pragma once

#include <utility>

#include <weft/array/functions.hpp>

/// Joining, padding and shifting arrays, with NumPy's names and rules, and the options of `Array::map_overlap`.
namespace weft::array {

/// Joins arrays along an axis. Their other lengths must be equal, and their types combine as in arithmetic.
[[nodiscard]] WEFT_API Array concatenate(const std::vector<Array>& arrays, std::int64_t axis = 0);
/// Joins arrays of one shape along a new axis, which is `axis` of the result.
[[nodiscard]] WEFT_API Array stack(const std::vector<Array>& arrays, std::int64_t axis = 0);

/// What `pad` puts around `1 2 3`.
enum class PadMode : std::uint8_t {
  constant,   ///< `0 0 | 1 2 3 | 0 0`
  edge,       ///< `1 1 | 1 2 3 | 3 3`
  reflect,    ///< `3 2 | 1 2 3 | 2 1`
  symmetric,  ///< `2 1 | 1 2 3 | 3 2`
  wrap,       ///< `2 3 | 1 2 3 | 1 2`
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  Operand constant_values = 0;  ///< A number or a 0-d array, which is converted to the padded array's type.
};

/// Adds elements before and after each axis, as in `pad(x, {{1, 1}, {0, 2}})`. A single pair applies to every axis.
[[nodiscard]] WEFT_API Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
                                 const PadOptions& options = {});
/// Adds `width` elements at both ends of every axis.
[[nodiscard]] WEFT_API Array pad(const Array& x, std::int64_t width, const PadOptions& options = {});

/// Moves the elements by `shifts` along `axes`. Those that leave one end come back at the other. A single shift applies
/// to all of `axes`.
[[nodiscard]] WEFT_API Array roll(const Array& x, const Shape& shifts, const Shape& axes);
/// Rolls the elements in C order, and keeps the shape.
[[nodiscard]] WEFT_API Array roll(const Array& x, std::int64_t shift);

/// What the margin of `map_overlap` holds beyond the ends of `1 2 3`. The names are Dask's.
enum class Boundary : std::uint8_t {
  none,      ///< There is no margin there.
  reflect,   ///< `2 1 | 1 2 3 | 3 2`
  periodic,  ///< `2 3 | 1 2 3 | 1 2`
  nearest,   ///< `1 1 | 1 2 3 | 3 3`
  constant,  ///< `OverlapOptions::constant_value`
};

/// One Boundary for every axis, or a list with one for each.
struct Boundaries : std::vector<Boundary> {
  Boundaries(Boundary for_every_axis) : std::vector<Boundary>{for_every_axis} {}
  Boundaries(std::initializer_list<Boundary> for_each_axis) : std::vector<Boundary>(for_each_axis) {}
};

struct OverlapOptions {
  Shape depth{};  ///< The width of the margin: one for every axis, or one for each.
  Boundaries boundary = Boundary::none;
  Operand constant_value = 0;
  std::optional<DType> dtype{};  ///< The type of the task's result, if it is not that of its input.
};

}  // namespace weft::array
