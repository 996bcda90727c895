#pragma once

#include <weft/array/array.hpp>

namespace weft::detail::arrays {

struct Groups;

}  // namespace weft::detail::arrays

namespace weft::array {

/// Options of the reductions of groups, with xarray's names.
struct GroupReduceOptions {
  bool skipna = true;  ///< Whether NaN is left out. If not, it makes its group's result NaN.
  int ddof = 0;        ///< `var` and `std` divide by the number of elements minus `ddof`.
};

/// The positions along one axis of an array, in groups of equal labels. `Array::groupby` makes it.
///
///     const GroupBy months = x.groupby(month_of_each_day, 0);
///     const Array anomalies = months - months.mean();
class WEFT_API GroupBy {
 public:
  /// The label of each group, in rising order.
  [[nodiscard]] std::vector<std::int64_t> labels() const;

  /// In these results the axis has one position for each group.
  [[nodiscard]] Array sum(GroupReduceOptions options = {}) const;
  [[nodiscard]] Array mean(GroupReduceOptions options = {}) const;
  [[nodiscard]] Array min(GroupReduceOptions options = {}) const;
  [[nodiscard]] Array max(GroupReduceOptions options = {}) const;
  [[nodiscard]] Array var(GroupReduceOptions options = {}) const;
  [[nodiscard]] Array std(GroupReduceOptions options = {}) const;
  /// The number of elements that are not NaN.
  [[nodiscard]] Array count() const;

  /// These combine each element with its group's element of `y`, which has either the axes of `mean()` or only the
  /// axis of the groups. Its other axes broadcast.
  [[nodiscard]] friend Array operator+(const GroupBy& x, const Array& y) { return x.combine('+', y, false); }
  [[nodiscard]] friend Array operator-(const GroupBy& x, const Array& y) { return x.combine('-', y, false); }
  [[nodiscard]] friend Array operator*(const GroupBy& x, const Array& y) { return x.combine('*', y, false); }
  [[nodiscard]] friend Array operator/(const GroupBy& x, const Array& y) { return x.combine('/', y, false); }
  [[nodiscard]] friend Array operator+(const Array& y, const GroupBy& x) { return x.combine('+', y, true); }
  [[nodiscard]] friend Array operator-(const Array& y, const GroupBy& x) { return x.combine('-', y, true); }
  [[nodiscard]] friend Array operator*(const Array& y, const GroupBy& x) { return x.combine('*', y, true); }
  [[nodiscard]] friend Array operator/(const Array& y, const GroupBy& x) { return x.combine('/', y, true); }

 private:
  friend Array;
  GroupBy(Array array, std::shared_ptr<const detail::arrays::Groups> groups)
      : array_{std::move(array)}, groups_{std::move(groups)} {}

  [[nodiscard]] Array combine(char symbol, const Array& per_group, bool is_swapped) const;

  Array array_;
  std::shared_ptr<const detail::arrays::Groups> groups_;
};

}  // namespace weft::array
