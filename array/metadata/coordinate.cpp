// Makes coordinates and reads their values. selection.cpp derives one coordinate from another.

#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/metadata/coordinate_data.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

/// One read from a file may cover this many elements that are not wanted.
constexpr std::int64_t max_skipped_elements = 1 << 20;

Coordinate whole_coordinate(std::string name, std::vector<std::string> dims, Attributes attrs, StoredValues stored,
                            std::optional<CoordinateValues> values) {
  const auto is_bad = [&](const std::string& one) { return one.empty() || std::ranges::count(dims, one) > 1; };
  if (name.empty()) throw Error{"a coordinate has an empty name. Give it one."};
  if (dims.size() != stored.shape.size() || std::ranges::any_of(dims, is_bad)) {
    throw Error{fmt::format("the coordinate '{}' has the shape {} and the dimensions ({}). Name each axis differently.",
                            printable(name), format_shape(stored.shape), printable(joined(dims)))};
  }
  CoordinateData data{std::move(name), std::move(dims), std::make_shared<const Attributes>(std::move(attrs))};
  for (const std::int64_t length : stored.shape) {
    data.stored_axes.push_back(static_cast<std::int64_t>(data.positions.size()));
    data.positions.push_back({.count = length});
  }
  auto storage = std::make_shared<CoordinateStorage>();
  storage->stored = std::move(stored);
  storage->in_memory = std::move(values);
  data.storage = std::move(storage);
  return CoordinateAccess::make(std::move(data));
}

/// The smallest box of the storage that holds the elements of `box`.
Box stored_box(const CoordinateData& data, const Box& box) {
  Box stored;
  for (const Positions& positions : data.positions) {
    stored.start.push_back(positions.at(0));
    stored.shape.push_back(1);
  }
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
    const Positions& positions = data.positions[data.stored_axes[axis]];
    const std::int64_t first = box.start[axis], last = first + box.shape[axis] - 1;
    std::int64_t low = std::min(positions.at(first), positions.at(last));
    std::int64_t high = std::max(positions.at(first), positions.at(last));
    for (std::int64_t i = first; positions.list && i < last; ++i) {
      low = std::min(low, positions.at(i));
      high = std::max(high, positions.at(i));
    }
    stored.start[data.stored_axes[axis]] = low;
    stored.shape[data.stored_axes[axis]] = high - low + 1;
  }
  return stored;
}

/// Picks the elements of `box` from `values`, which are the part `stored` of the storage.
CoordinateValues pick(const CoordinateData& data, const Box& box, const CoordinateValues& values, const Box& stored) {
  const Shape strides = strides_of(stored.shape);
  std::int64_t first = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    first += (data.positions[axis].at(0) - stored.start[axis]) * strides[axis];
  std::vector<Shape> offsets(box.shape.size());
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    const Positions& positions = data.positions[data.stored_axes[axis]];
    for (std::int64_t i = box.start[axis]; i < box.start[axis] + box.shape[axis]; ++i)
      offsets[axis].push_back((positions.at(i) - positions.at(0)) * strides[data.stored_axes[axis]]);
  }
  return gather_values(values, first, offsets);
}

/// Reads `box` into `out`, which holds the box `whole`. A sparse selection is read in halves, to skip its gaps.
void read_stored(const CoordinateData& data, const Box& box, CoordinateValues& out, const Box& whole) {
  const Box stored = stored_box(data, box);
  if (element_count(stored.shape) - element_count(box.shape) <= max_skipped_elements) {
    Box place = box;
    for (std::size_t axis = 0; axis < box.start.size(); ++axis) place.start[axis] -= whole.start[axis];
    return place_values(pick(data, box, data.storage->stored.read(stored), stored), place, out, whole.shape);
  }
  std::size_t axis = 0;
  while (stored.shape[data.stored_axes[axis]] <= box.shape[axis]) ++axis;
  Box half = box;
  half.shape[axis] /= 2;
  read_stored(data, half, out, whole);
  half.start[axis] += half.shape[axis];
  half.shape[axis] = box.shape[axis] - half.shape[axis];
  read_stored(data, half, out, whole);
}

}  // namespace

bool is_whole_storage(const CoordinateData& data) {
  const Shape& shape = data.storage->stored.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (data.positions[axis] != Positions{.count = shape[axis]}) return false;
  }
  return data.stored_axes.size() == shape.size() && std::ranges::is_sorted(data.stored_axes);
}

Coordinate coordinate_in_memory(std::string name, std::vector<std::string> dims, Attributes attrs, const Shape& shape,
                                CoordinateValues values) {
  StoredValues stored{shape};
  if (const auto* block = std::get_if<Block>(&values)) stored.dtype = block->dtype();
  return whole_coordinate(std::move(name), std::move(dims), std::move(attrs), std::move(stored), std::move(values));
}

Coordinate stored_coordinate(std::string name, std::vector<std::string> dims, Attributes attrs, StoredValues values) {
  std::optional<CoordinateValues> in_memory;
  if (const std::int64_t count = element_count(values.shape); count <= max_eager_elements && !values.is_slow) {
    try {
      in_memory = count == 0 ? allocate_values(values.dtype, values.shape)
                             : values.read({repeated(values.shape.size(), 0), values.shape});
      values.read = nullptr;
      values.depth = 0;
    } catch (const Error&) {
      in_memory.reset();  // Using the values reads them again, and reports the error.
    }
  }
  return whole_coordinate(std::move(name), std::move(dims), std::move(attrs), std::move(values), std::move(in_memory));
}

Coordinate as_group_labels(const Coordinate& coordinate) {
  CoordinateData data = CoordinateAccess::data(coordinate);
  data.is_group_labels = true;
  return CoordinateAccess::make(std::move(data));
}

bool is_group_labels(const Coordinate& coordinate) { return CoordinateAccess::data(coordinate).is_group_labels; }

std::optional<DType> dtype_of(const Coordinate& coordinate) {
  return CoordinateAccess::data(coordinate).storage->stored.dtype;
}

int depth_of(const Coordinate& coordinate) { return CoordinateAccess::data(coordinate).storage->stored.depth; }

bool lies_along(const Coordinate& coordinate, const std::string& dimension) {
  return std::ranges::count(CoordinateAccess::data(coordinate).dims, dimension) != 0;
}

CoordinateValues read_box(const Coordinate& coordinate, const Box& box) {
  const CoordinateData& data = CoordinateAccess::data(coordinate);
  const auto& [stored, in_memory] = std::tie(data.storage->stored, data.storage->in_memory);
  if (element_count(box.shape) == 0) return allocate_values(stored.dtype, box.shape);
  if (in_memory && is_whole_storage(data) && box.shape == stored.shape) return *in_memory;
  if (in_memory) return pick(data, box, *in_memory, {repeated(stored.shape.size(), 0), stored.shape});
  CoordinateValues values = allocate_values(stored.dtype, box.shape);
  if (is_whole_storage(data)) return stored.read(box);
  read_stored(data, box, values, box);
  return values;
}

CoordinateValues read_all(const Coordinate& coordinate) {
  const Shape shape = coordinate.shape();
  return read_box(coordinate, {repeated(shape.size(), 0), shape});
}

}  // namespace weft::detail::arrays

namespace weft::array {

using detail::printable;
using detail::arrays::coordinate_in_memory;
using detail::arrays::CoordinateAccess;
using detail::arrays::CoordinateData;
using detail::arrays::format_shape;
using detail::arrays::read_all;

Coordinate::Coordinate(std::string name, std::vector<std::string> dims, Block values, Attributes attrs) {
  const Shape shape = values.shape();
  *this = coordinate_in_memory(std::move(name), std::move(dims), std::move(attrs), shape, std::move(values));
}

Coordinate Coordinate::from_texts(std::string name, std::vector<std::string> dims, std::vector<std::string> texts,
                                  Attributes attrs) {
  const Shape shape = dims.empty() && texts.size() == 1 ? Shape{} : Shape{texts.size()};
  return coordinate_in_memory(std::move(name), std::move(dims), std::move(attrs), shape, std::move(texts));
}

const std::string& Coordinate::name() const { return data_->name; }

std::vector<std::string> Coordinate::dims() const { return data_->dims; }

Shape Coordinate::shape() const {
  Shape lengths;
  for (const std::int64_t axis : data_->stored_axes) lengths.push_back(data_->positions[axis].count);
  return lengths;
}

Attributes Coordinate::attrs() const { return *data_->attrs; }

bool Coordinate::is_text() const { return !data_->storage->stored.dtype; }

Block Coordinate::values() const {
  if (is_text()) throw Error{fmt::format("the coordinate '{}' holds texts. Use texts().", printable(name()))};
  return std::get<Block>(read_all(*this));
}

std::vector<double> Coordinate::numbers() const { return detail::arrays::doubles_of(values()); }

std::vector<std::string> Coordinate::texts() const {
  if (!is_text()) throw Error{fmt::format("the coordinate '{}' holds numbers. Use values().", printable(name()))};
  return std::get<std::vector<std::string>>(read_all(*this));
}

std::optional<Coordinate> Coordinate::bounds() const { return data_->bounds; }

Coordinate Coordinate::with_bounds(const Coordinate& bounds) const {
  const Shape own = shape(), other = bounds.shape();
  if (other.size() != own.size() + 1 || !std::equal(own.begin(), own.end(), other.begin()) ||
      !std::equal(data_->dims.begin(), data_->dims.end(), bounds.data_->dims.begin()) || is_text() ||
      bounds.is_text()) {
    throw Error{fmt::format(
        "'{}' of shape {} cannot be the bounds of '{}' of shape {}. Give numbers along the same dimensions, and one "
        "more.",
        printable(bounds.name()), format_shape(other), printable(name()), format_shape(own))};
  }
  // By the CF conventions, bounds need not repeat the units and the calendar.
  Attributes attrs = bounds.attrs();
  for (const char* shared : {"units", "calendar"}) {
    if (const auto found = data_->attrs->find(shared); found != data_->attrs->end()) attrs.insert(*found);
  }
  CoordinateData data = *data_;
  data.bounds = detail::arrays::with_attributes(detail::arrays::without_bounds(bounds), std::move(attrs));
  return CoordinateAccess::make(std::move(data));
}

}  // namespace weft::array
