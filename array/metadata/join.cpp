#include "array/metadata/join.hpp"

#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/metadata/time_units.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

/// A loop that joins large coordinates would nest their readers without end, so at this depth they are read.
constexpr int max_depth = 64;

std::size_t axis_in(const Coordinate& coordinate, const std::string& dimension) {
  const std::vector<std::string> dims = coordinate.dims();
  return std::ranges::find(dims, dimension) - dims.begin();
}

/// The parts of a joined coordinate, which are read when they are needed.
struct JoinedValues {
  std::vector<Coordinate> parts;
  std::vector<std::int64_t> starts;  ///< Where each part starts along `axis`, and then where the last ends.
  std::size_t axis;
  std::optional<DType> dtype;

  CoordinateValues operator()(const Box& box) const {
    CoordinateValues values = allocate_values(dtype, box.shape);
    const std::int64_t first = box.start[axis], end = first + box.shape[axis];
    for (auto i = std::ranges::upper_bound(starts, first) - starts.begin() - 1; starts[i] < end; ++i) {
      const std::int64_t from = std::max(first, starts[i]);
      Box in_part = box;
      in_part.start[axis] = from - starts[i];
      in_part.shape[axis] = std::min(end, starts[i + 1]) - from;
      CoordinateValues part = read_box(parts[i], in_part);
      if (dtype) part = widened(std::get<Block>(part), *dtype);
      Box in_result{repeated(box.start.size(), 0), in_part.shape};
      in_result.start[axis] = from - first;
      place_values(part, in_result, values, box.shape);
    }
    return values;
  }
};

Coordinate join_values(const std::vector<Coordinate>& parts, const std::string& dimension, Attributes attrs) {
  const Coordinate& first = parts.front();
  JoinedValues joined{parts, {0}, axis_in(first, dimension), dtype_of(first)};
  int depth = 0;
  for (const Coordinate& part : parts) {
    joined.starts.push_back(joined.starts.back() + part.shape()[joined.axis]);
    if (dtype_of(part) != joined.dtype)
      joined.dtype = std::max(dtype_of(part), joined.dtype) >= DType::float32 ? DType::float64 : DType::int64;
    depth = std::max(depth, depth_of(part) + 1);
  }
  Shape shape = first.shape();
  shape[joined.axis] = joined.starts.back();
  if (depth > max_depth && element_count(shape) != 0)
    return coordinate_in_memory(first.name(), first.dims(), std::move(attrs), shape,
                                joined({repeated(shape.size(), 0), shape}));
  const std::optional<DType> dtype = joined.dtype;
  return stored_coordinate(first.name(), first.dims(), std::move(attrs), {shape, dtype, "", std::move(joined), depth});
}

/// Gives all the times the same units. Their calendars are the same.
void convert_times(std::vector<Coordinate>& times) {
  std::vector<std::optional<Instant>> instants;
  bool has_floats = false;
  for (const Coordinate& part : times) {
    const std::vector<std::optional<Instant>> own = TimeUnits{part.attrs()}.instants_of(part.values());
    instants.insert(instants.end(), own.begin(), own.end());
    has_floats |= dtype_of(part) >= DType::float32;
  }
  const Attributes first = times.front().attrs();
  const TimeUnits::Encoded encoded = TimeUnits{first}.encode(instants, has_floats);
  std::int64_t done = 0;
  for (Coordinate& part : times) {
    const Shape shape = part.shape(), strides = strides_of(shape);
    std::vector<Shape> offsets(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) offsets[axis].push_back(i * strides[axis]);
    }
    Attributes attrs = without_limits(part.attrs());
    attrs["units"] = encoded.units;
    part = coordinate_in_memory(part.name(), part.dims(), std::move(attrs), shape,
                                gather_values(encoded.numbers, done, offsets));
    done += element_count(shape);
  }
}

/// The attributes that hold for all parts, whose units and calendars mean the same, however they are spelled.
Attributes joined_attributes(const std::vector<Coordinate>& parts) {
  const Attributes first = parts.front().attrs();
  Attributes attrs = without_extremes(first);
  for (const Coordinate& part : parts) attrs = in_common(std::move(attrs), part.attrs());
  for (const char* name : {"units", "calendar", "calendar_type"}) {
    if (const auto found = first.find(name); found != first.end() && parts.front().is_time()) attrs.insert(*found);
  }
  return attrs;
}

}  // namespace

std::optional<std::string> obstacle_to_join(const Coordinate& first, const Coordinate& other,
                                            const std::string& dimension) {
  if (!lies_along(first, dimension) || first.dims() != other.dims())
    return fmt::format("it lies along ({}), and not ({})", printable(joined(other.dims())),
                       printable(joined(first.dims())));
  Shape shape = other.shape();
  shape[axis_in(first, dimension)] = first.shape()[axis_in(first, dimension)];
  if (shape != first.shape())
    return fmt::format("its shape is {}, and not {}", format_shape(other.shape()), format_shape(first.shape()));
  if (first.is_text() != other.is_text())
    return other.is_text() ? "it holds texts, and not numbers" : "it holds numbers, and not texts";
  const Attributes attrs = first.attrs(), other_attrs = other.attrs();
  if (first.is_time() && other.is_time()) {
    if (same_time_units(attrs, other_attrs)) return std::nullopt;
    try {
      const Calendar calendar = TimeUnits{attrs}.calendar(), other_calendar = TimeUnits{other_attrs}.calendar();
      if (calendar == other_calendar) return std::nullopt;
      return fmt::format("its calendar is {}, and not {}", name_of(other_calendar), name_of(calendar));
    } catch (const Error& error) {
      return error.what();
    }
  }
  const std::string units = text_of(attrs, "units"), other_units = text_of(other_attrs, "units");
  if (units == other_units || (first.is_time() == other.is_time() && (units.empty() || other_units.empty())))
    return std::nullopt;
  return fmt::format("its units are '{}', and not '{}'", printable(other_units), printable(units));
}

Coordinate join(const std::vector<Coordinate>& parts, const std::string& dimension) {
  if (parts.size() == 1) return parts.front();
  // The bounds follow the parts in one list, so that both get the same units.
  std::vector<Coordinate> all = parts;
  for (const Coordinate& part : parts) {
    const std::optional<Coordinate> bounds = part.bounds();
    if (!bounds || (all.size() > parts.size() && obstacle_to_join(all[parts.size()], *bounds, dimension))) break;
    all.push_back(*bounds);
  }
  const auto count = static_cast<std::ptrdiff_t>(parts.size());
  if (all.size() != 2 * parts.size()) all.erase(all.begin() + count, all.end());

  const Attributes first = parts.front().attrs();
  const auto has_first_units = [&](const Coordinate& part) { return same_time_units(first, part.attrs()); };
  if (parts.front().is_time() && !std::ranges::all_of(all, has_first_units)) convert_times(all);

  const std::vector<Coordinate> values(all.begin(), all.begin() + count), bounds(all.begin() + count, all.end());
  const Coordinate result = join_values(values, dimension, joined_attributes(values));
  return bounds.empty() ? result : result.with_bounds(join_values(bounds, dimension, joined_attributes(bounds)));
}

}  // namespace weft::detail::arrays
