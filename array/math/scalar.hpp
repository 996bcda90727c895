#pragma once

#include <cmath>

#include "array/math/step.hpp"

/// The result of each operation for one element, as in NumPy. No operation has undefined behaviour for any input.
namespace weft::detail::arrays {

/// Converts an element. NaN, and a number that an integer type cannot hold, give that type's lowest value, as in NumPy
/// on x86.
template <class To, class From>
WEFT_HOST_DEVICE_INLINE To converted(From x) {
  if constexpr (std::is_same_v<To, BoolByte>) {
    return x != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    constexpr auto lowest = static_cast<From>(sizeof(To) == 4 ? -0x1p31 : -0x1p63);
    return static_cast<To>(std::fabs(x) < -lowest ? x : lowest);
  } else {
    return static_cast<To>(x);
  }
}

template <class T>
struct Division {
  T quotient, remainder;
};

/// Divides as Python does: the quotient is rounded down, so the remainder has the divisor's sign.
template <class T>
WEFT_HOST_DEVICE_INLINE Division<T> floor_divmod(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    if (y == 0) return {0, 0};
    if (y == -1) return {static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(x)), 0};
    const T rest = x % y;
    return rest != 0 && (rest < 0) != (y < 0) ? Division<T>{x / y - 1, rest + y} : Division<T>{x / y, rest};
  } else {
    const T rest = std::fmod(x, y);
    if (y == 0) return {x / y, rest};
    const bool overshoots = rest != 0 && (rest < 0) != (y < 0);
    const T inexact_quotient = (x - rest) / y - (overshoots ? 1 : 0);  // A whole number, apart from rounding errors.
    const T below = std::floor(inexact_quotient);
    return {inexact_quotient == 0               ? std::copysign(T{0}, x / y)
            : inexact_quotient - below > T{0.5} ? below + 1
                                                : below,
            rest == 0    ? std::copysign(T{0}, y)
            : overshoots ? rest + y
                         : rest};
  }
}

/// Makes an integer unsigned, so that arithmetic on it wraps around on overflow. Floats are unchanged.
template <class T>
WEFT_HOST_DEVICE_INLINE auto wrapping(T x) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<std::make_unsigned_t<T>>(x);
  else
    return x;
}

template <class T>
WEFT_HOST_DEVICE_INLINE T power_of(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    auto result = wrapping(T{1});
    for (auto factor = wrapping(base); exponent > 0; exponent >>= 1, factor *= factor) {
      if ((exponent & 1) != 0) result *= factor;
    }
    return static_cast<T>(result);
  }
}

template <class T>
WEFT_HOST_DEVICE_INLINE bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>)
    return std::isnan(x);
  else
    return false;
}

template <Op op, class T>
using ResultOf = std::conditional_t<is_comparison<op>, BoolByte, T>;

/// Applies an arithmetic operation. An operation with one operand ignores `y`.
template <Op op, class T>
WEFT_HOST_DEVICE_INLINE ResultOf<op, T> apply(T x, [[maybe_unused]] T y) {
#define WEFT_CALL_LIBRARY(name) \
  if constexpr (op == Op::name) return std::name(x);
  WEFT_LIBRARY_OPS(WEFT_CALL_LIBRARY)
#undef WEFT_CALL_LIBRARY
  if constexpr (op == Op::negative) return static_cast<T>(-wrapping(x));
  if constexpr (op == Op::abs && std::is_integral_v<T>) return x < 0 ? static_cast<T>(-wrapping(x)) : x;
  if constexpr (op == Op::abs && !std::is_integral_v<T>) return std::fabs(x);
  if constexpr (op == Op::sign) return x > 0 ? T{1} : x < 0 ? T{-1} : x == 0 ? T{0} : x;
  if constexpr (op == Op::divide) return x / y;
  if constexpr (op == Op::atan2) return std::atan2(x, y);
  if constexpr (op == Op::hypot) return std::hypot(x, y);
  if constexpr (op == Op::add) return static_cast<T>(wrapping(x) + wrapping(y));
  if constexpr (op == Op::subtract) return static_cast<T>(wrapping(x) - wrapping(y));
  if constexpr (op == Op::multiply) return static_cast<T>(wrapping(x) * wrapping(y));
  if constexpr (op == Op::floor_divide) return floor_divmod(x, y).quotient;
  if constexpr (op == Op::remainder) return floor_divmod(x, y).remainder;
  if constexpr (op == Op::power) return power_of(x, y);
  if constexpr (op == Op::minimum) return x < y || is_nan(x) ? x : y;
  if constexpr (op == Op::maximum) return x > y || is_nan(x) ? x : y;
  if constexpr (op == Op::bit_and) return static_cast<T>(x & y);
  if constexpr (op == Op::bit_or) return static_cast<T>(x | y);
  if constexpr (op == Op::bit_xor) return static_cast<T>(x ^ y);
  if constexpr (op == Op::equal) return x == y;
  if constexpr (op == Op::not_equal) return x != y;
  if constexpr (op == Op::less) return x < y;
  if constexpr (op == Op::less_equal) return x <= y;
}

}  // namespace weft::detail::arrays
