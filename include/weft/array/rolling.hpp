#pragma once

#include <weft/array/array.hpp>

namespace weft::array {

/// Options of `Array::rolling`, with xarray's names.
struct RollingOptions {
  bool center = false;  ///< Whether a result lies in the middle of its window, and not at its end.
  /// A window with fewer elements that are not NaN gives NaN. By default it must be full.
  std::optional<std::int64_t> min_periods{};
};

/// A window that moves along one axis of an array. `Array::rolling` makes it.
///
///     const Array smooth = x.rolling(31, 0, {.center = true, .min_periods = 20}).mean();
class WEFT_API Rolling {
 public:
  /// These skip NaN. They have the array's shape, and are float32 if the array is, or else float64.
  [[nodiscard]] Array sum() const;
  [[nodiscard]] Array mean() const;
  [[nodiscard]] Array min() const;
  [[nodiscard]] Array max() const;
  /// These divide by the number of elements minus `ddof`.
  [[nodiscard]] Array var(int ddof = 0) const;
  [[nodiscard]] Array std(int ddof = 0) const;
  /// The number of elements that are not NaN, as float64.
  [[nodiscard]] Array count() const;

 private:
  friend Array;
  Rolling(Array array, std::int64_t window, std::int64_t axis, const RollingOptions& options)
      : array_{std::move(array)}, window_{window}, axis_{axis}, options_{options} {}

  Array array_;
  std::int64_t window_;
  std::int64_t axis_;
  RollingOptions options_;
};

}  // namespace weft::array
