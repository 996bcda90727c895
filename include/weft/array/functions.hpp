#pragma once

#include <weft/array/array.hpp>

/// Element-wise operations, with NumPy's names and its rules for types, broadcasting and NaN. They throw Error at once
/// for shapes that do not broadcast, and for types that NumPy refuses too.
namespace weft::array {

/// An array or a number. As in NumPy 2, a number takes the array's type if it is of that kind, so `x * 2.0` is float32
/// if `x` is.
class WEFT_API Operand {
 public:
  Operand(Array array) : array_{std::move(array)} {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : array_{full({}, {}, widened(number))}, is_number_{true} {}

 private:
  friend detail::arrays::ArrayAccess;

  template <class T>
  static auto widened(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      return number;
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<double>(number);
    } else {
      if (std::is_unsigned_v<T> && static_cast<std::int64_t>(number) < 0)
        detail::refuse("an unsigned number is too large for int64. Convert it to double.");
      return static_cast<std::int64_t>(number);
    }
  }

  Array array_;
  bool is_number_ = false;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEFT_UNARY(name) [[nodiscard]] WEFT_API Array name(const Array& x)
#define WEFT_BINARY(name) [[nodiscard]] WEFT_API Array name(const Operand& x, const Operand& y)
// NOLINTEND(bugprone-macro-parentheses)

WEFT_UNARY(operator-);
WEFT_UNARY(operator~);
WEFT_UNARY(operator!);
WEFT_UNARY(abs);
WEFT_UNARY(sign);
WEFT_UNARY(square);
WEFT_UNARY(floor);
WEFT_UNARY(ceil);
WEFT_UNARY(trunc);
WEFT_UNARY(rint);
WEFT_UNARY(sqrt);
WEFT_UNARY(cbrt);
WEFT_UNARY(exp);
WEFT_UNARY(exp2);
WEFT_UNARY(expm1);
WEFT_UNARY(log);
WEFT_UNARY(log2);
WEFT_UNARY(log10);
WEFT_UNARY(log1p);
WEFT_UNARY(sin);
WEFT_UNARY(cos);
WEFT_UNARY(tan);
WEFT_UNARY(arcsin);
WEFT_UNARY(arccos);
WEFT_UNARY(arctan);
WEFT_UNARY(sinh);
WEFT_UNARY(cosh);
WEFT_UNARY(tanh);
WEFT_UNARY(arcsinh);
WEFT_UNARY(arccosh);
WEFT_UNARY(arctanh);
WEFT_UNARY(isnan);
WEFT_UNARY(isinf);
WEFT_UNARY(isfinite);
WEFT_UNARY(logical_not);

WEFT_BINARY(operator+);
WEFT_BINARY(operator-);
WEFT_BINARY(operator*);
WEFT_BINARY(operator/);  ///< Integers give float64; see `floor_divide`.
WEFT_BINARY(operator%);  ///< The result has the divisor's sign.
WEFT_BINARY(operator&);
WEFT_BINARY(operator|);
WEFT_BINARY(operator^);
WEFT_BINARY(operator==);
WEFT_BINARY(operator!=);
WEFT_BINARY(operator<);
WEFT_BINARY(operator<=);
WEFT_BINARY(operator>);
WEFT_BINARY(operator>=);
WEFT_BINARY(floor_divide);
WEFT_BINARY(power);
WEFT_BINARY(minimum);
WEFT_BINARY(maximum);
WEFT_BINARY(arctan2);
WEFT_BINARY(hypot);
WEFT_BINARY(logical_and);
WEFT_BINARY(logical_or);
WEFT_BINARY(logical_xor);

#undef WEFT_UNARY
#undef WEFT_BINARY

[[nodiscard]] WEFT_API Array where(const Operand& condition, const Operand& x, const Operand& y);
[[nodiscard]] WEFT_API Array clip(const Array& x, const Operand& low, const Operand& high);

}  // namespace weft::array
