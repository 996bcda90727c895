#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/array.hpp>

/// A reference implementation that works on whole arrays, one element and one operation at a time. It shares no code
/// with weft's arrays.
namespace reference {

using weft::array::DType;
using weft::array::Shape;

/// This type holds every value of every DType exactly.
using Number = long double;

struct Array {
  DType dtype = DType::float64;
  Shape shape{};
  std::vector<Number> values{};

  /// The element at `index`, with broadcasting.
  [[nodiscard]] Number at(const Shape& index) const;
};

[[nodiscard]] inline bool is_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }
[[nodiscard]] DType promoted(DType a, DType b);
/// Converts a value to `dtype`: a float is rounded, and an integer wraps around.
[[nodiscard]] Number as(DType dtype, Number value);

[[nodiscard]] Array tabulate(DType dtype, const Shape& shape, const std::function<Number(const Shape&)>& element);
[[nodiscard]] std::optional<Shape> broadcast(const Shape& a, const Shape& b);
/// Reduces the marked axes. `combine` gets the elements that go into one element of the result.
[[nodiscard]] Array reduce(const Array& x, const std::vector<bool>& is_reduced, bool keepdims, DType dtype,
                           const std::function<Number(const std::vector<Number>&)>& combine);

[[nodiscard]] Array from_block(const weft::array::Block& block);
[[nodiscard]] weft::array::Block to_block(const Array& x);

/// Describes the first difference, or returns an empty string if the arrays agree to within `ulps` units in the last
/// place. NaN agrees with NaN.
[[nodiscard]] std::string difference(const Array& actual, const Array& expected, double ulps = 0);

}  // namespace reference
