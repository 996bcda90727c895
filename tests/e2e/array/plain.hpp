#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/array.hpp>

/// The reference: whole arrays, one element and one operation at a time. It shares no code with weft's arrays.
namespace plain {

using weft::array::DType;
using weft::array::Shape;

/// It holds every value of every type exactly.
using Number = long double;

struct Array {
  DType dtype = DType::float64;
  Shape shape{};
  std::vector<Number> values{};

  /// With broadcasting.
  [[nodiscard]] Number at(const Shape& index) const;
};

[[nodiscard]] inline bool is_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }
[[nodiscard]] DType promoted(DType a, DType b);
/// Rounds a float, and wraps an integer around.
[[nodiscard]] Number as(DType dtype, Number value);

[[nodiscard]] Array tabulate(DType dtype, const Shape& shape, const std::function<Number(const Shape&)>& element);
[[nodiscard]] std::optional<Shape> broadcast(const Shape& a, const Shape& b);
/// `fold` gets the elements that go into each of the result.
[[nodiscard]] Array reduce(const Array& x, const std::vector<bool>& is_reduced, bool keepdims, DType dtype,
                           const std::function<Number(const std::vector<Number>&)>& fold);

[[nodiscard]] Array from_block(const weft::array::Block& block);
[[nodiscard]] weft::array::Block to_block(const Array& x);

/// Empty if they agree to within `ulps` units in the last place. NaN agrees with NaN.
[[nodiscard]] std::string difference(const Array& actual, const Array& expected, double ulps = 0);

}  // namespace plain
