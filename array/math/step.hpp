#pragma once

#include <cstdint>
#include <type_traits>

#include <weft/array/dtype.hpp>

// The headers in this folder are compiled both for CPUs and for GPUs, so that both share one definition of each result.
#ifdef __CUDACC__
#define WEFT_HOST_DEVICE_INLINE __host__ __device__ __forceinline__
#else
#define WEFT_HOST_DEVICE_INLINE inline
#endif

namespace weft::detail::arrays {

using array::DType;

/// The operations that the C library has under the same name.
// clang-format off
#define WEFT_LIBRARY_OPS(X) \
  X(floor) X(ceil) X(trunc) X(rint) X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh)
// clang-format on

/// All arithmetic operations. Their order matters, because code selects ranges of them, as `accepts_type` does.
// clang-format off
#define WEFT_ARITHMETIC_OPS(X) \
  X(negative) X(abs) X(sign) WEFT_LIBRARY_OPS(X) X(divide) X(atan2) X(hypot) X(add) X(subtract) X(multiply) \
  X(floor_divide) X(remainder) X(power) X(minimum) X(maximum) X(bit_and) X(bit_or) X(bit_xor) X(equal) \
  X(not_equal) X(less) X(less_equal)
// clang-format on

#define WEFT_OP_NAME(name) name,
enum class Op : std::uint8_t { constant, index, random, load, cast, where, WEFT_ARITHMETIC_OPS(WEFT_OP_NAME) };
#undef WEFT_OP_NAME

/// The storage of a boolean element: a byte that holds 0 or 1.
using BoolByte = std::uint8_t;

template <Op op>
inline constexpr bool is_comparison = op >= Op::equal;

/// Whether the operation is defined for operands of type T.
template <Op op, class T>
inline constexpr bool accepts_type = is_comparison<op>                   ? true
                                     : op >= Op::bit_and                 ? std::is_integral_v<T>
                                     : op >= Op::floor&& op <= Op::hypot ? std::is_floating_point_v<T>
                                                                         : !std::is_same_v<T, BoolByte>;

/// One instruction of a fused expression. A step never writes to a register that it reads.
struct Step {
  Op op{};
  DType type{};  ///< The type of the operands. For `where`, the type of the last two.
  DType result{};
  std::uint16_t out = 0, x = 0, y = 0, z = 0;  ///< The registers of the result and of the operands.
  std::uint64_t word = 0;                      ///< A constant's bytes, or the number of a leaf.

  template <class A>
  void serialize(A& a) {
    a(op, type, result, out, x, y, z, word);
  }
};

/// Calls `visit` with a zero of the C++ type that stores `dtype`.
template <class Visit>
WEFT_HOST_DEVICE_INLINE auto with_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::boolean:
      return visit(BoolByte{});
    case DType::int32:
      return visit(std::int32_t{});
    case DType::int64:
      return visit(std::int64_t{});
    case DType::float32:
      return visit(float{});
    default:
      return visit(double{});
  }
}

/// Carries an operation as a compile-time constant.
template <Op which>
struct OpTag {
  static constexpr Op value = which;
};

/// Calls `visit` with the tag of an arithmetic operation.
template <class Visit>
WEFT_HOST_DEVICE_INLINE void with_op(Op op, Visit visit) {
  switch (op) {
#define WEFT_OP_CASE(name) \
  case Op::name:           \
    return visit(OpTag<Op::name>{});
    WEFT_ARITHMETIC_OPS(WEFT_OP_CASE)
#undef WEFT_OP_CASE
    default:
      return;
  }
}

}  // namespace weft::detail::arrays
