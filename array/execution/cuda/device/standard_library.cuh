// NVRTC has no standard library. This file stands for <cstdint>, <cstring>, <type_traits> and <cmath>, with just what
// array/math/ uses. It is included under each of those names, so `#pragma once` would not guard it.
#ifndef WEFT_STANDARD_LIBRARY
#define WEFT_STANDARD_LIBRARY

#define INT64_MAX 0x7fffffffffffffffLL
#define INT64_MIN (-INT64_MAX - 1)
#define HUGE_VAL __longlong_as_double(0x7ff0000000000000LL)

namespace std {

using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using int32_t = int;
using int64_t = long long;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class A>
inline constexpr bool is_same_v<A, A> = true;

template <class T>
inline constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
inline constexpr bool is_integral_v = !is_floating_point_v<T>;

template <bool condition, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool condition, class A, class B>
using conditional_t = typename conditional<condition, A, B>::type;

template <class T>
using make_unsigned_t = conditional_t<sizeof(T) == 8, uint64_t, conditional_t<sizeof(T) == 4, uint32_t, uint8_t>>;

// Each function has an overload for float, so that float32 arrays never compute in double precision by accident.
// clang-format off
#define WEFT_UNARY(name) \
  __device__ inline float name(float x) { return ::name##f(x); } \
  __device__ inline double name(double x) { return ::name(x); }
#define WEFT_BINARY(name) \
  __device__ inline float name(float x, float y) { return ::name##f(x, y); } \
  __device__ inline double name(double x, double y) { return ::name(x, y); }
WEFT_UNARY(fabs) WEFT_UNARY(floor) WEFT_UNARY(ceil) WEFT_UNARY(trunc) WEFT_UNARY(rint) WEFT_UNARY(sqrt) WEFT_UNARY(cbrt)
WEFT_UNARY(exp) WEFT_UNARY(exp2) WEFT_UNARY(expm1) WEFT_UNARY(log) WEFT_UNARY(log2) WEFT_UNARY(log10) WEFT_UNARY(log1p)
WEFT_UNARY(sin) WEFT_UNARY(cos) WEFT_UNARY(tan) WEFT_UNARY(asin) WEFT_UNARY(acos) WEFT_UNARY(atan)
WEFT_UNARY(sinh) WEFT_UNARY(cosh) WEFT_UNARY(tanh) WEFT_UNARY(asinh) WEFT_UNARY(acosh) WEFT_UNARY(atanh)
WEFT_BINARY(atan2) WEFT_BINARY(copysign) WEFT_BINARY(fmod) WEFT_BINARY(hypot) WEFT_BINARY(pow)
#undef WEFT_UNARY
#undef WEFT_BINARY

template <class T>
__device__ inline bool isnan(T x) { return x != x; }
// clang-format on

}  // namespace std

#endif
