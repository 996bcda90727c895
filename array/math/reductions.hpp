#pragma once

#include "array/math/scalar.hpp"

/// The running states of reductions, each for one element of the result. States can be merged in any grouping.
namespace weft::detail::arrays {

/// Checkpoints store these numbers, so new ones go at the end.
enum class Reduction : std::uint8_t {
  none,
  sum,
  minimum,
  maximum,
  moments,
  integer_sum,
  integer_minimum,
  integer_maximum,
  integer_argmin,
  integer_argmax,
  argmin,
  argmax,
  nan_sum,
  nan_mean,
  nan_minimum,
  nan_maximum,
  nan_moments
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
  WEFT_HOST_DEVICE_INLINE static double identity() { return 0; }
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

/// A `State` of the elements that are not NaN, and their number. `add` has no branch, so that loops over it vectorise.
template <class State>
struct SkipNan {
  using Input = double;
  State state{};
  double count = 0;

  WEFT_HOST_DEVICE_INLINE void add(double x) {
    state.add(is_nan(x) ? State::identity() : x);
    count += is_nan(x) ? 0 : 1;
  }
  WEFT_HOST_DEVICE_INLINE void merge(const SkipNan& other) {
    state.merge(other.state);
    count += other.count;
  }
  [[nodiscard]] WEFT_HOST_DEVICE_INLINE double value() const { return state.value(); }
};

/// Moments count their elements already.
template <>
struct SkipNan<Moments> : Moments {
  WEFT_HOST_DEVICE_INLINE void add(double x) {  // NOLINT(bugprone-derived-method-shadowing-base-method)
    Moments added = *this;
    added.add(x);
    count = is_nan(x) ? count : added.count;
    origin = is_nan(x) ? origin : added.origin;
    mean = is_nan(x) ? mean : added.mean;
    squares = is_nan(x) ? squares : added.squares;
  }
};

/// An element, and its position in C order among those that are reduced with it.
template <class T>
struct Positioned {
  T element;
  std::int64_t position;
};

/// The state of `argmin` and `argmax`, where `op` is `minimum` or `maximum`. NaN beats every number, and of equal
/// elements the one with the lower position wins, in whatever order they come.
template <Op op, class T>
struct ArgExtreme {
  using Input = Positioned<T>;
  Input best{ExactReduction<op, T>::identity(), INT64_MAX};

  WEFT_HOST_DEVICE_INLINE static bool beats(T x, T y) {
    return (op == Op::minimum ? x < y : x > y) || (is_nan(x) && !is_nan(y));
  }
  WEFT_HOST_DEVICE_INLINE void add(const Input& x) {
    if (!beats(best.element, x.element) && (x.position < best.position || beats(x.element, best.element))) best = x;
  }
  WEFT_HOST_DEVICE_INLINE void merge(const ArgExtreme& other) { add(other.best); }
  [[nodiscard]] WEFT_HOST_DEVICE_INLINE std::int64_t value() const { return best.position; }
};

template <class State>
inline constexpr bool is_arg_extreme = false;
template <Op op, class T>
inline constexpr bool is_arg_extreme<ArgExtreme<op, T>> = true;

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
    case Reduction::integer_argmin:
      return visit(ArgExtreme<Op::minimum, std::int64_t>{});
    case Reduction::integer_argmax:
      return visit(ArgExtreme<Op::maximum, std::int64_t>{});
    case Reduction::argmin:
      return visit(ArgExtreme<Op::minimum, double>{});
    case Reduction::argmax:
      return visit(ArgExtreme<Op::maximum, double>{});
    case Reduction::nan_sum:
    case Reduction::nan_mean:
      return visit(SkipNan<Sum>{});
    case Reduction::nan_minimum:
      return visit(SkipNan<ExactReduction<Op::minimum, double>>{});
    case Reduction::nan_maximum:
      return visit(SkipNan<ExactReduction<Op::maximum, double>>{});
    case Reduction::nan_moments:
      return visit(SkipNan<Moments>{});
    default:
      return visit(Sum{});
  }
}

/// The type to which elements are converted before they are added to a state.
WEFT_HOST_DEVICE_INLINE DType input_type_of(Reduction reduction) {
  return reduction >= Reduction::integer_sum && reduction <= Reduction::integer_argmax ? DType::int64 : DType::float64;
}

/// Whether the reduction's states take Positioned elements. The positions are then the last leaf of the program, which
/// no step reads.
WEFT_HOST_DEVICE_INLINE bool takes_positions(Reduction reduction) {
  return reduction >= Reduction::integer_argmin && reduction <= Reduction::argmax;
}

}  // namespace weft::detail::arrays
