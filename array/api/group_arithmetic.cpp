#include <fmt/core.h>

#include <array>
#include <string_view>
#include <unordered_map>

#include <weft/array/groupby.hpp>
#include <weft/error.hpp>

#include "array/base/array_access.hpp"
#include "array/metadata/metadata.hpp"
#include "array/operations/group_layout.hpp"

namespace weft::array {

using detail::arrays::ArrayAccess;
using detail::arrays::format_shape;
using detail::arrays::Groups;

namespace {

/// The coordinate of an axis, as the results of groups have one.
const Coordinate* labels_along(const Array& x, std::int64_t axis) {
  const auto& metadata = ArrayAccess::metadata(x);
  const Coordinate* const found = metadata ? metadata->find(metadata->dims[axis]) : nullptr;
  return found != nullptr && found->shape() == Shape{x.shape()[axis]} ? found : nullptr;
}

/// Takes whole numbers as they are, and xarray's names of seasons as `Coordinate::season` numbers them.
std::unordered_map<std::int64_t, std::int64_t> positions_by_label(const Coordinate& coordinate) {
  if (coordinate.is_time()) {
    throw Error{fmt::format(
        "the coordinate \"{0}\" of the array that is combined with the groups has times, which do not say what group "
        "each is for. Replace them by labels, as in y.with_coord({{\"{0}\", y.coord(\"{0}\").month()}}).",
        coordinate.name())};
  }
  std::unordered_map<std::int64_t, std::int64_t> by_label;
  std::int64_t position = 0;
  if (coordinate.is_text()) {
    constexpr std::array<std::string_view, 4> seasons{"DJF", "MAM", "JJA", "SON"};
    for (const std::string& text : coordinate.texts()) {
      if (const auto* const season = std::ranges::find(seasons, text); season != seasons.end())
        by_label.emplace(season - seasons.begin(), position);
      ++position;
    }
  } else if (const Block values = coordinate.values(); values.dtype() == DType::int64) {
    for (const std::int64_t label : values.values<std::int64_t>()) by_label.emplace(label, position++);
  } else {
    for (const double label : coordinate.numbers()) {
      if (label == std::rint(label)) by_label.emplace(detail::arrays::converted<std::int64_t>(label), position);
      ++position;
    }
  }
  return by_label;
}

/// For each group, its position along `axis` of `per_group`. Labels are matched if that axis has any.
std::vector<std::int64_t> positions_of(const Groups& groups, const Array& per_group, std::int64_t axis) {
  std::vector<std::int64_t> positions;
  const Coordinate* const coordinate = labels_along(per_group, axis);
  if (coordinate == nullptr) {
    if (per_group.shape()[axis] != std::ssize(groups.labels)) {
      throw Error{fmt::format(
          "the {} groups along axis {} cannot be combined with the shape {}. Give it one position for each group.",
          groups.labels.size(), groups.axis, format_shape(per_group.shape()))};
    }
    while (positions.size() < groups.labels.size()) positions.push_back(std::ssize(positions));
    return positions;
  }
  const std::unordered_map<std::int64_t, std::int64_t> by_label = positions_by_label(*coordinate);
  for (const std::int64_t label : groups.labels) {
    const auto found = by_label.find(label);
    if (found == by_label.end()) {
      throw Error{
          fmt::format("the coordinate \"{}\" of the array that is combined with the groups lacks their label {}. Slice "
                      "that group away, or give the array the groups' labels with with_coord.",
                      coordinate->name(), label)};
    }
    positions.push_back(found->second);
  }
  return positions;
}

/// Latitudes in whole degrees, say, must not be taken for the labels of months.
void refuse_other_dimension(const Array& grouped, std::int64_t grouped_axis, const Array& per_group,
                            std::int64_t axis) {
  std::vector<std::string> others = grouped.dims();
  if (others.empty() || per_group.dims().empty()) return;
  others.erase(others.begin() + grouped_axis);
  if (const std::string name = per_group.dims()[axis]; !name.empty() && std::ranges::count(others, name) != 0) {
    throw Error{fmt::format(
        "an array along \"{}\" cannot be combined with groups along another axis. Combine it with the array itself.",
        name)};
  }
}

}  // namespace

Array GroupBy::combine(char symbol, const Array& per_group, bool is_swapped) const {
  if (per_group.ndim() != 1 && per_group.ndim() != array_.ndim()) {
    throw Error{fmt::format(
        "the groups of the shape {} cannot be combined with the shape {}. Give an array with the axes of the groups' "
        "mean, or with one number for each group.",
        format_shape(array_.shape()), format_shape(per_group.shape()))};
  }
  const std::int64_t axis = per_group.ndim() == 1 ? 0 : groups_->axis;
  refuse_other_dimension(array_, groups_->axis, per_group, axis);
  const std::vector<std::int64_t> positions = positions_of(*groups_, per_group, axis);
  std::vector<std::int64_t> indices;
  indices.reserve(groups_->of_row.size());
  for (const std::int32_t group : groups_->of_row) indices.push_back(positions[group]);

  // The result has the names and coordinates of the grouped array alone.
  Array spread = ArrayAccess::with_metadata(per_group, nullptr).take(indices, axis);
  if (spread.ndim() != array_.ndim()) {
    std::vector<Slice> slices(array_.ndim(), Slice::newaxis());
    slices[groups_->axis] = {};
    spread = spread.slice(slices);
  }
  const Array &x = is_swapped ? spread : array_, &y = is_swapped ? array_ : spread;
  return symbol == '+' ? x + y : symbol == '-' ? x - y : symbol == '*' ? x * y : x / y;
}

}  // namespace weft::array
