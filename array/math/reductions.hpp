#pragma once

#include "array/math/scalar.hpp"

/// The running states of reductions, each for one element of the result. States can be merged in any grouping.
namespace weft::detail::arrays {

enum class Reduction : std::uint8_t {
  none,
  sum,
  minimum,
  maximum,
  moments,
  integer_sum,
  integer_minimum,
  integer_maximum
};

/// A compensated sum. `low` collects every rounding error of `high`, so the result is as accurate as a sum in twice the
/// precision.
struct Sum {
  using Input = double;
  double high = 0;
  double low = 0;

  WEFT_HOST_DEVICE_INLINE void add(double x) {
    const double total = high + x;
    const double added = total - high;
    low += (high - (total - added)) + (x - added);
    high = total;
  }
  WEFT_HOST_DEVICE_INLINE void merge(const Sum& other) {
    add(other.high);
    low += other.low;
  }
  /// Once an infinity has been added, `low` is NaN and must be ignored.
  [[nodiscard]] WEFT_HOST_DEVICE_INLINE double value() const { return is_nan(low) ? high : high + low; }
};

/// The state for variances, by Welford's method. Values are taken relative to the first one, `origin`, so that a large
/// mean costs no precision.
struct Moments {
  using Input = double;
  double count = 0;
  double origin = 0;
  double mean = 0;     ///< The mean, relative to `origin`.
  double squares = 0;  ///< The sum of the squared distances from the mean.

  WEFT_HOST_DEVICE_INLINE void add(double x) {
    origin = count == 0 ? x : origin;
    count += 1;
    const double distance = (x - origin) - mean;
    mean += distance / count;
    squares += distance * ((x - origin) - mean);
  }
  WEFT_HOST_DEVICE_INLINE void merge(const Moments& other) {
    if (count == 0) {
      *this = other;
    } else if (other.count != 0) {
      const double distance = (other.origin - origin) + (other.mean - mean);
      const double weight = other.count / (count + other.count);
      squares += other.squares + distance * weight * distance * count;
      mean += distance * weight;
      count += other.count;
    }
  }
  [[nodiscard]] WEFT_HOST_DEVICE_INLINE double value() const { return squares; }
};

/// The state for an operation without rounding errors: `minimum`, `maximum`, or `add` on integers.
template <Op op, class T>
struct ExactReduction {
  using Input = T;
  T result = identity();

  WEFT_HOST_DEVICE_INLINE void add(T x) { result = apply<op>(result, x); }
  WEFT_HOST_DEVICE_INLINE void merge(const ExactReduction& other) { add(other.result); }
  [[nodiscard]] WEFT_HOST_DEVICE_INLINE T value() const { return result; }

  WEFT_HOST_DEVICE_INLINE static T identity() {
    if constexpr (op == Op::add)
      return 0;
    else if constexpr (std::is_integral_v<T>)
      return op == Op::minimum ? INT64_MAX : INT64_MIN;
    else
      return op == Op::minimum ? HUGE_VAL : -HUGE_VAL;
  }
};

/// Calls `visit` with an empty state of the reduction's type. `reduction` must not be `none`.
template <class Visit>
WEFT_HOST_DEVICE_INLINE auto with_reduction_state(Reduction reduction, Visit visit) {
  switch (reduction) {
    case Reduction::minimum:
      return visit(ExactReduction<Op::minimum, double>{});
    case Reduction::maximum:
      return visit(ExactReduction<Op::maximum, double>{});
    case Reduction::moments:
      return visit(Moments{});
    case Reduction::integer_sum:
      return visit(ExactReduction<Op::add, std::int64_t>{});
    case Reduction::integer_minimum:
      return visit(ExactReduction<Op::minimum, std::int64_t>{});
    case Reduction::integer_maximum:
      return visit(ExactReduction<Op::maximum, std::int64_t>{});
    default:
      return visit(Sum{});
  }
}

/// The type to which elements are converted before they are added to a state.
WEFT_HOST_DEVICE_INLINE DType input_type_of(Reduction reduction) {
  return reduction >= Reduction::integer_sum ? DType::int64 : DType::float64;
}

}  // namespace weft::detail::arrays
