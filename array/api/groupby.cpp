#include "array/operations/groupby.hpp"

#include <fmt/core.h>

#include <weft/array/groupby.hpp>
#include <weft/error.hpp>

#include "array/metadata/inherit.hpp"

namespace weft::array {

using detail::arrays::format_shape;
using detail::arrays::GroupReduce;
using detail::arrays::Groups;
using detail::arrays::inherit_grouped;
using detail::arrays::Keep;
using detail::arrays::normalize_axes;
using detail::arrays::Reduction;

namespace {

bool is_float(const Array& x) { return x.dtype() >= DType::float32; }

DType real_type(const Array& x) { return is_float(x) ? x.dtype() : DType::float64; }

Array reduce(const Array& x, const GroupReduce& operation, DType dtype, Keep keep = Keep::none) {
  return inherit_grouped(reduce_by_group(x, operation, dtype), x, operation.groups->axis, operation.groups->labels,
                         keep);
}

/// Chooses among the forms of a reduction, by the array's type and by whether NaN is skipped.
Reduction form_for(const Array& x, GroupReduceOptions options, Reduction skipping, Reduction plain, Reduction integer) {
  return !is_float(x) ? integer : options.skipna ? skipping : plain;
}

/// The number of rows of each group, less `ddof`.
std::vector<double> degrees_of_freedom(const Groups& groups, int ddof) {
  std::vector<double> counts;
  counts.reserve(groups.sizes.size());
  for (const std::int64_t size : groups.sizes) counts.push_back(std::max(0.0, static_cast<double>(size - ddof)));
  return counts;
}

GroupReduce variance(const Array& x, const std::shared_ptr<const Groups>& groups, GroupReduceOptions options,
                     bool takes_sqrt) {
  if (is_float(x) && options.skipna)
    return {Reduction::nan_moments, groups, std::vector<double>(groups->sizes.size(), options.ddof), takes_sqrt};
  return {Reduction::moments, groups, degrees_of_freedom(*groups, options.ddof), takes_sqrt};
}

}  // namespace

GroupBy Array::groupby(const std::vector<std::int64_t>& labels, std::int64_t axis) const {
  axis = normalize_axes({axis}, shape())[0];
  if (std::ssize(labels) != shape()[axis]) {
    throw Error{fmt::format("groupby got {} labels for axis {} of the shape {}. Give one for each of its {} positions.",
                            labels.size(), axis, format_shape(shape()), shape()[axis])};
  }
  if (labels.empty() || labels.size() > INT32_MAX) {
    throw Error{
        fmt::format("groupby needs from 1 to {} positions, and axis {} of the shape {} has {}. Check the shape first.",
                    INT32_MAX, axis, format_shape(shape()), labels.size())};
  }
  return {*this, std::make_shared<const Groups>(labels, axis)};
}

std::vector<std::int64_t> GroupBy::labels() const { return groups_->labels; }

Array GroupBy::sum(GroupReduceOptions options) const {
  const Reduction reduction = form_for(array_, options, Reduction::nan_sum, Reduction::sum, Reduction::integer_sum);
  return reduce(array_, {reduction, groups_}, is_float(array_) ? array_.dtype() : DType::int64);
}

Array GroupBy::mean(GroupReduceOptions options) const {
  const Reduction reduction = form_for(array_, options, Reduction::nan_mean, Reduction::sum, Reduction::sum);
  return reduce(array_, {reduction, groups_, degrees_of_freedom(*groups_, 0)}, real_type(array_), Keep::units);
}

Array GroupBy::min(GroupReduceOptions options) const {
  const Reduction reduction =
      form_for(array_, options, Reduction::nan_minimum, Reduction::minimum, Reduction::integer_minimum);
  return reduce(array_, {reduction, groups_}, array_.dtype(), Keep::units);
}

Array GroupBy::max(GroupReduceOptions options) const {
  const Reduction reduction =
      form_for(array_, options, Reduction::nan_maximum, Reduction::maximum, Reduction::integer_maximum);
  return reduce(array_, {reduction, groups_}, array_.dtype(), Keep::units);
}

Array GroupBy::var(GroupReduceOptions options) const {
  return reduce(array_, variance(array_, groups_, options, false), real_type(array_));
}

Array GroupBy::std(GroupReduceOptions options) const {
  return reduce(array_, variance(array_, groups_, options, true), real_type(array_));
}

Array GroupBy::count() const { return reduce(!isnan(array_), {Reduction::integer_sum, groups_}, DType::int64); }

}  // namespace weft::array
