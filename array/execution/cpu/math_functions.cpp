// The transcendental functions. Highway's versions are accurate only within a range of arguments, so the C library
// computes the arguments outside that range, NaN included.

#include <algorithm>
#include <limits>

#include "array/execution/cpu/dispatch.hpp"
#include "array/execution/cpu/kernels.hpp"

#define HWY_TARGET_INCLUDE "array/execution/cpu/math_functions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// This header must be included after highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace weft::detail::arrays::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

Kernel find_math_kernel(const Step&) { return nullptr; }

#else

namespace hn = hwy::HWY_NAMESPACE;

/// The arguments for which Highway's version of a function is accurate.
template <class T>
struct Range {
  T low, high;
};

template <Op op, class T>
constexpr Range<T> range_of() {
  constexpr bool is_double = sizeof(T) == 8;
  constexpr T large = is_double ? T(1e150) : T(1e18);  // The square of this number is still finite.
  constexpr T exponent = is_double ? 700 : 85;
  constexpr T angle = is_double ? 39000 : 100;
  constexpr T below_one = 1 - std::numeric_limits<T>::epsilon();
  switch (op) {
    case Op::asin:
    case Op::acos:
      return {-1, 1};
    case Op::atanh:
      return {-below_one, below_one};
    case Op::acosh:
      return {1, large};
    case Op::log:
    case Op::log2:
    case Op::log10:
      return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    case Op::log1p:
      return {-below_one, large};
    case Op::sin:
    case Op::cos:
    case Op::tan:
      return {-angle, angle};
    case Op::exp:
    case Op::expm1:
    case Op::sinh:
    case Op::cosh:
      return {-exponent, exponent};
    default:
      return {-large, large};
  }
}

template <Op op, class D, class V>
HWY_INLINE V on_vector(D d, V x) {
  if constexpr (op == Op::exp) return hn::Exp(d, x);
  if constexpr (op == Op::expm1) return hn::CopySign(hn::Expm1(d, x), x);
  if constexpr (op == Op::log) return hn::Log(d, x);
  if constexpr (op == Op::log2) return hn::Log2(d, x);
  if constexpr (op == Op::log10) return hn::Log10(d, x);
  if constexpr (op == Op::log1p) return hn::Log1p(d, x);
  // Highway's Sin loses the sign of -0.
  if constexpr (op == Op::sin) return hn::IfThenElse(hn::Eq(x, hn::Zero(d)), x, hn::Sin(d, x));
  if constexpr (op == Op::cos) return hn::Cos(d, x);
  if constexpr (op == Op::tan) return hn::Div(on_vector<Op::sin>(d, x), hn::Cos(d, x));
  if constexpr (op == Op::asin) return hn::Asin(d, x);
  if constexpr (op == Op::acos) return hn::Acos(d, x);
  if constexpr (op == Op::atan) return hn::Atan(d, x);
  if constexpr (op == Op::sinh) return hn::Sinh(d, x);
  if constexpr (op == Op::tanh) return hn::Tanh(d, x);
  if constexpr (op == Op::asinh) return hn::Asinh(d, x);
  if constexpr (op == Op::acosh) return hn::Acosh(d, x);
  if constexpr (op == Op::atanh) return hn::Atanh(d, x);
  if constexpr (op == Op::cosh) {
    const V half = hn::Set(d, 0.5F);
    const V grown = hn::Exp(d, hn::Abs(x));
    return hn::MulAdd(half, grown, hn::Div(half, grown));
  }
}

template <Op op, class T>
void on_tile(const void* operand, const void*, const void*, void* result, std::size_t count) {
  constexpr hn::ScalableTag<T> d;
  constexpr std::size_t lanes = hn::MaxLanes(d);
  constexpr Range<T> range = range_of<op, T>();
  // Users round these logarithms down to count digits, so the result must be exact at a power of the base. Highway's is
  // not, so the C library recomputes results that are nearly integers.
  constexpr bool must_be_exact_at_integers = op == Op::log2 || op == Op::log10;
  constexpr T integer_tolerance = sizeof(T) == 8 ? T(1e-11) : T(1e-4);
  const T* const x = static_cast<const T*>(operand);
  T* const out = static_cast<T*>(result);
  const std::size_t whole = count - count % lanes;
  if (whole < count) {
    // The tail is padded and goes through the same vector code, so that a result does not depend on its place in a
    // chunk.
    T padded[lanes], results[lanes];
    for (std::size_t i = 0; i < lanes; ++i) padded[i] = x[std::min(whole + i, count - 1)];
    on_tile<op, T>(padded, nullptr, nullptr, results, lanes);
    for (std::size_t i = whole; i < count; ++i) out[i] = results[i - whole];
  }
  auto is_inside = hn::FirstN(d, lanes);
  for (std::size_t i = 0; i < whole; i += lanes) {
    const auto values = hn::LoadU(d, x + i);
    if constexpr (range.low == -range.high)
      is_inside = hn::And(is_inside, hn::Le(hn::Abs(values), hn::Set(d, range.high)));
    else
      is_inside =
          hn::And(is_inside, hn::And(hn::Ge(values, hn::Set(d, range.low)), hn::Le(values, hn::Set(d, range.high))));
    const auto y = on_vector<op>(d, values);
    if constexpr (must_be_exact_at_integers)
      is_inside = hn::And(is_inside, hn::Ge(hn::Abs(hn::Sub(y, hn::Round(y))), hn::Set(d, integer_tolerance)));
    hn::StoreU(y, d, out + i);
  }
  if (hn::AllTrue(d, is_inside)) return;
  for (std::size_t i = 0; i < whole; ++i) {
    if (!(x[i] >= range.low && x[i] <= range.high) ||
        (must_be_exact_at_integers && std::abs(out[i] - std::rint(out[i])) < integer_tolerance))
      out[i] = apply<op>(x[i], x[i]);
  }
}

template <Op op>
constexpr bool is_vectorised = (op >= Op::exp) && (op <= Op::atanh) && op != Op::exp2;

Kernel find_math_kernel(const Step& step) {
  Kernel kernel = nullptr;
  with_op(step.op, [&]<Op op>(OpTag<op>) {
    if constexpr (is_vectorised<op>) kernel = step.type == DType::float32 ? on_tile<op, float> : on_tile<op, double>;
  });
  return kernel;
}

#endif

}  // namespace weft::detail::arrays::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::detail::arrays {

Kernel vector_math_kernel_for(const Step& step) { return WEFT_DISPATCH(find_math_kernel)(step); }

}  // namespace weft::detail::arrays
#endif
