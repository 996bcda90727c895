// Derives one coordinate from another, and compares them.

#include <weft/error.hpp>

#include "array/metadata/coordinate_data.hpp"
#include "array/metadata/time_units.hpp"
#include "common/base/hash.hpp"

namespace weft::detail::arrays {
namespace {

/// Coordinates with more elements are not read to be compared.
constexpr std::int64_t max_compared_elements = 1 << 25;
/// Larger selections of one storage count as different if their positions differ, which keeps a stencil's loop cheap.
constexpr std::int64_t max_compared_selection = 1 << 10;

std::size_t axis_in(const CoordinateData& data, const std::string& dimension) {
  return std::ranges::find(data.dims, dimension) - data.dims.begin();
}

/// What `inner` selects of the positions `outer`.
Positions compose(const Positions& outer, const Positions& inner) {
  if (inner.count == 0) return {};
  if (inner.count == 1) return {.start = outer.at(inner.at(0)), .count = 1};
  if (!inner.list) return {outer.start + outer.step * inner.start, outer.step * inner.step, inner.count, outer.list};
  std::vector<std::int64_t> list(inner.count);
  for (std::int64_t i = 0; i < inner.count; ++i) list[i] = outer.at(inner.at(i));
  return {0, 1, inner.count, std::make_shared<const std::vector<std::int64_t>>(std::move(list))};
}

/// Hashes the values piece by piece, so that they need not all be in memory.
std::uint64_t hash_of(const Coordinate& coordinate) {
  const Shape shape = coordinate.shape();
  if (shape.empty()) return hash_bytes(canonical_bytes(read_all(coordinate)));
  const std::int64_t rows = std::max<std::int64_t>(1, (1 << 20) / (element_count(shape) / shape[0]));
  std::string hashes;
  for (Box box{repeated(shape.size(), 0), shape}; box.start[0] < shape[0]; box.start[0] += rows) {
    box.shape[0] = std::min(rows, shape[0] - box.start[0]);
    hashes += std::to_string(hash_bytes(canonical_bytes(read_box(coordinate, box)))) + ' ';
  }
  return hash_bytes(hashes);
}

std::uint64_t storage_hash_of(const Coordinate& coordinate) {
  CoordinateData whole{.storage = CoordinateAccess::data(coordinate).storage};
  const CoordinateStorage& storage = *whole.storage;
  const std::lock_guard lock{storage.mutex};
  if (storage.hash) return *storage.hash;
  for (const std::int64_t length : storage.stored.shape) {
    whole.stored_axes.push_back(static_cast<std::int64_t>(whole.positions.size()));
    whole.positions.push_back({.count = length});
  }
  return storage.hash.emplace(hash_of(CoordinateAccess::make(whole)));
}

bool same_positions(const Positions& a, const Positions& b) {
  return std::tie(a.start, a.step, a.count) == std::tie(b.start, b.step, b.count) &&
         (a.list == b.list || (a.list && b.list && *a.list == *b.list));
}

/// `a` and `b` have the same shape, which is not empty.
bool same_values(const Coordinate& a, const Coordinate& b) {
  const CoordinateData &one = CoordinateAccess::data(a), &other = CoordinateAccess::data(b);
  const StoredValues &stored = one.storage->stored, &other_stored = other.storage->stored;
  const std::int64_t count = element_count(a.shape());
  const bool is_same_selection =
      std::ranges::equal(one.positions, other.positions, same_positions) && one.stored_axes == other.stored_axes;
  if (one.storage == other.storage || (!stored.identity.empty() && stored.identity == other_stored.identity))
    return is_same_selection || (count <= max_compared_selection && hash_of(a) == hash_of(b));
  if (count > max_compared_elements) return false;
  // The hashes of whole storages are kept, so a loop over two arrays on one grid compares the values only once.
  if (is_same_selection && stored.shape == other_stored.shape && element_count(stored.shape) / 4 <= count) {
    if (storage_hash_of(a) == storage_hash_of(b)) return true;
    if (is_whole_storage(one)) return false;
  }
  return hash_of(a) == hash_of(b);
}

}  // namespace

Coordinate select(const Coordinate& coordinate, const std::string& dimension, const Positions& positions) {
  if (!lies_along(coordinate, dimension)) return coordinate;
  CoordinateData data = CoordinateAccess::data(coordinate);
  Positions& selected = data.positions[data.stored_axes[axis_in(data, dimension)]];
  if (positions == Positions{.count = selected.count}) return coordinate;
  selected = compose(selected, positions);
  if (has_extremes(*data.attrs)) data.attrs = std::make_shared<const Attributes>(without_extremes(*data.attrs));
  if (data.bounds) data.bounds = select(*data.bounds, dimension, positions);
  return CoordinateAccess::make(std::move(data));
}

Coordinate select_one(const Coordinate& coordinate, const std::string& dimension, std::int64_t position) {
  if (!lies_along(coordinate, dimension)) return coordinate;
  CoordinateData data = CoordinateAccess::data(select(coordinate, dimension, {.start = position, .count = 1}));
  const auto axis = static_cast<std::ptrdiff_t>(axis_in(data, dimension));
  data.dims.erase(data.dims.begin() + axis);
  data.stored_axes.erase(data.stored_axes.begin() + axis);
  if (data.bounds) data.bounds = select_one(*data.bounds, dimension, 0);
  return CoordinateAccess::make(std::move(data));
}

Coordinate transposed(const Coordinate& coordinate, const std::vector<std::string>& order) {
  const CoordinateData& old = CoordinateAccess::data(coordinate);
  const auto place = [&](const std::string& dimension) { return std::ranges::find(order, dimension); };
  if (std::ranges::is_sorted(old.dims, {}, place)) return coordinate;
  CoordinateData data = old;
  std::ranges::stable_sort(data.dims, {}, place);
  for (std::size_t axis = 0; axis < data.dims.size(); ++axis)
    data.stored_axes[axis] = old.stored_axes[axis_in(old, data.dims[axis])];
  if (data.bounds) data.bounds = transposed(*data.bounds, data.dims);
  return CoordinateAccess::make(std::move(data));
}

Coordinate renamed(const Coordinate& coordinate, std::string name, const std::vector<std::string>& dims) {
  CoordinateData data = CoordinateAccess::data(coordinate);
  data.name = std::move(name);
  std::ranges::copy(dims, data.dims.begin());
  if (data.bounds && std::ranges::count(dims, data.bounds->dims().back()) != 0) data.bounds.reset();
  if (data.bounds) data.bounds = renamed(*data.bounds, data.bounds->name(), dims);
  return CoordinateAccess::make(std::move(data));
}

Coordinate expanded(const Coordinate& coordinate, const std::string& dimension) {
  std::vector<std::string> dims = coordinate.dims();
  dims.insert(dims.begin(), dimension);
  StoredValues values{coordinate.shape(), dtype_of(coordinate)};
  values.shape.insert(values.shape.begin(), 1);
  values.read = [coordinate](const Box& box) {
    Box inner = box;
    inner.start.erase(inner.start.begin());
    inner.shape.erase(inner.shape.begin());
    // Gathering gives a block the new axis. The coordinate is a scalar, or the bounds of one.
    std::vector<Shape> offsets(box.shape.size(), Shape{0});
    for (std::int64_t i = 1; i < box.shape.back(); ++i) offsets.back().push_back(i);
    return gather_values(read_box(coordinate, inner), 0, offsets);
  };
  const Coordinate result = stored_coordinate(coordinate.name(), dims, coordinate.attrs(), std::move(values));
  const std::optional<Coordinate> bounds = coordinate.bounds();
  return bounds && !lies_along(*bounds, dimension) ? result.with_bounds(expanded(*bounds, dimension)) : result;
}

Coordinate with_attributes(const Coordinate& coordinate, Attributes attrs) {
  CoordinateData data = CoordinateAccess::data(coordinate);
  data.attrs = std::make_shared<const Attributes>(std::move(attrs));
  return CoordinateAccess::make(std::move(data));
}

Coordinate without_bounds(const Coordinate& coordinate) {
  if (!coordinate.bounds()) return coordinate;
  CoordinateData data = CoordinateAccess::data(coordinate);
  data.bounds.reset();
  return CoordinateAccess::make(std::move(data));
}

bool same_labels(const Coordinate& a, const Coordinate& b) {
  const CoordinateData &one = CoordinateAccess::data(a), &other = CoordinateAccess::data(b);
  if (&one == &other) return true;
  if (!std::ranges::is_permutation(one.dims, other.dims) || a.is_text() != b.is_text()) return false;
  const Coordinate aligned = transposed(b, one.dims);
  if (a.shape() != aligned.shape()) return false;
  const std::int64_t count = element_count(a.shape());
  try {
    if (count == 0) return true;
    if (one.attrs == other.attrs || (!a.is_time() && !b.is_time()) || same_time_units(*one.attrs, *other.attrs))
      return same_values(a, aligned);
    const TimeUnits units{*one.attrs}, other_units{*other.attrs};
    return count <= max_compared_elements && units.calendar() == other_units.calendar() &&
           units.instants_of(a.values()) == other_units.instants_of(aligned.values());
  } catch (const Error&) {
    return false;
  }
}

}  // namespace weft::detail::arrays
