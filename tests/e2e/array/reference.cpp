#include "tests/e2e/array/reference.hpp"

#include <cmath>
#include <sstream>

namespace reference {
namespace {

template <class Visit>
auto with_type(DType dtype, Visit visit) {
  if (dtype == DType::boolean) return visit(bool{});
  if (dtype == DType::int32) return visit(std::int32_t{});
  if (dtype == DType::int64) return visit(std::int64_t{});
  return dtype == DType::float32 ? visit(float{}) : visit(double{});
}

std::string describe(const Array& x) {
  std::string text = "type " + std::to_string(static_cast<int>(x.dtype)) + " of shape";
  for (const std::int64_t length : x.shape) text += " " + std::to_string(length);
  return text;
}

}  // namespace

Number Array::at(const Shape& index) const {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    position = position * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  return values.at(position);
}

DType promoted(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  return is_float(a) || is_float(b) ? DType::float64 : DType::int64;
}

Number as(DType dtype, Number value) {
  if (dtype == DType::int32) return static_cast<std::int32_t>(static_cast<std::int64_t>(value));
  return with_type(dtype, [&]<class T>(T) -> Number { return static_cast<T>(value); });
}

Array tabulate(DType dtype, const Shape& shape, const std::function<Number(const Shape&)>& element) {
  Array result{dtype, shape};
  std::int64_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  Shape index = shape;
  for (std::int64_t position = 0; position < count; ++position) {
    std::int64_t rest = position;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) index[axis] = rest % shape[axis];
    result.values.push_back(as(dtype, element(index)));
  }
  return result;
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape shape = a;
  for (std::size_t axis = 0; axis < b.size(); ++axis) {
    std::int64_t& length = shape[a.size() - b.size() + axis];
    if (length == 1) length = b[axis];
    if (b[axis] != 1 && b[axis] != length) return std::nullopt;
  }
  return shape;
}

Array reduce(const Array& x, const std::vector<bool>& is_reduced, bool keepdims, DType dtype,
             const std::function<Number(const std::vector<Number>&)>& combine) {
  Shape outer = x.shape, inner = x.shape, squeezed;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    (is_reduced[axis] ? outer : inner)[axis] = 1;
    if (!is_reduced[axis]) squeezed.push_back(x.shape[axis]);
  }
  Array result = tabulate(dtype, outer, [&](const Shape& corner) {
    const auto element = [&](Shape index) {
      for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] += corner[axis];
      return x.at(index);
    };
    return combine(tabulate(x.dtype, inner, element).values);
  });
  if (!keepdims) result.shape = squeezed;
  return result;
}

Array from_block(const weft::array::Block& block) {
  return with_type(block.dtype(), [&]<class T>(T) {
    const auto values = block.values<T>();
    return Array{block.dtype(), block.shape(), {values.begin(), values.end()}};
  });
}

weft::array::Block to_block(const Array& x) {
  return with_type(x.dtype, [&]<class T>(T) {
    weft::array::Block block{x.dtype, x.shape};
    std::ranges::transform(x.values, block.data<T>(), [](Number value) { return static_cast<T>(value); });
    return block;
  });
}

std::string difference(const Array& actual, const Array& expected, double ulps) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape)
    return describe(actual) + " instead of " + describe(expected);
  const bool is_single = expected.dtype == DType::float32;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    const Number got = actual.values[i], wanted = expected.values[i];
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const Number unit = is_single ? std::abs(wanted) * 0x1p-23L + 0x1p-149L : std::abs(wanted) * 0x1p-52L + 0x1p-1074L;
    if (is_float(expected.dtype) && std::isfinite(wanted) && std::abs(got - wanted) <= ulps * unit) continue;
    std::ostringstream text;
    text.precision(20);
    text << "element " << i << " is " << got << " instead of " << wanted << ", in " << describe(expected);
    return text.str();
  }
  return "";
}

}  // namespace reference
