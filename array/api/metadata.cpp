// The methods of Array for names, attributes and coordinates.

#include "array/metadata/metadata.hpp"

#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/base/array_access.hpp"
#include "common/base/text.hpp"

namespace weft::array {

using detail::joined;
using detail::printable;
using detail::arrays::ArrayAccess;
using detail::arrays::format_shape;
using detail::arrays::Metadata;
using detail::arrays::share;

namespace {

Metadata copy_of_metadata(const Array& x) {
  return ArrayAccess::metadata(x) ? *ArrayAccess::metadata(x) : Metadata{std::vector<std::string>(x.ndim())};
}

std::string listed(std::vector<std::string> names) {
  for (std::string& name : names) name = fmt::format("'{}'", printable(name));
  return names.empty() ? "none" : joined(names);
}

}  // namespace

std::vector<std::string> Array::dims() const {
  if (!metadata_ || std::ranges::all_of(metadata_->dims, [](const std::string& one) { return one.empty(); })) return {};
  return metadata_->dims;
}

std::int64_t Array::get_axis_num(const std::string& dimension) const {
  if (const auto axis = metadata_ ? metadata_->axis_of(dimension) : std::nullopt)
    return static_cast<std::int64_t>(*axis);
  throw Error{fmt::format("the array has no dimension '{}'. It has {}. Name its axes with with_dims.",
                          printable(dimension), listed(dims()))};
}

Attributes Array::attrs() const { return metadata_ ? metadata_->attrs : Attributes{}; }

std::vector<Coordinate> Array::coords() const { return metadata_ ? metadata_->coords : std::vector<Coordinate>{}; }

Coordinate Array::coord(const std::string& name) const {
  if (const Coordinate* found = metadata_ ? metadata_->find(name) : nullptr) return *found;
  std::vector<std::string> names;
  for (const Coordinate& coordinate : coords()) names.push_back(coordinate.name());
  const bool is_disputed = metadata_ && metadata_->disputed.contains(name);
  throw Error{fmt::format("the array has no coordinate '{}'{}. It has {}. Add one with with_coord.", printable(name),
                          is_disputed ? ", since it comes from arrays that disagree on it" : "", listed(names))};
}

Array Array::with_dims(const std::vector<std::string>& dimensions) const {
  const auto is_repeated = [&](const std::string& name) {
    return !name.empty() && std::ranges::count(dimensions, name) > 1;
  };
  if ((!dimensions.empty() && dimensions.size() != ndim()) || std::ranges::any_of(dimensions, is_repeated)) {
    throw Error{fmt::format("with_dims got {} for the shape {}. Give each axis a name of its own.", listed(dimensions),
                            format_shape(shape()))};
  }
  std::vector<std::string> names = dimensions;
  names.resize(ndim());
  return ArrayAccess::with_metadata(*this, share(with_dimensions(copy_of_metadata(*this), names)));
}

Array Array::with_attrs(const Attributes& attributes) const {
  Metadata metadata = copy_of_metadata(*this);
  metadata.attrs = attributes;
  return ArrayAccess::with_metadata(*this, share(std::move(metadata)));
}

Array Array::with_coord(const Coordinate& coordinate) const {
  Metadata metadata = copy_of_metadata(*this);
  if (!fits(coordinate, metadata, shape())) {
    throw Error{fmt::format(
        "the coordinate '{}' has the shape {} and the dimensions {}, and the array has the shape {} and the dimensions "
        "{}. Give it the lengths of the array's dimensions, which with_dims names.",
        printable(coordinate.name()), format_shape(coordinate.shape()), listed(coordinate.dims()),
        format_shape(shape()), listed(dims()))};
  }
  metadata.disputed.erase(coordinate.name());
  for (const std::string& dimension : coordinate.dims()) metadata.disputed.erase(dimension);
  const auto old = std::ranges::find(metadata.coords, coordinate.name(), &Coordinate::name);
  if (old == metadata.coords.end())
    metadata.coords.push_back(coordinate);
  else
    *old = coordinate;
  return ArrayAccess::with_metadata(*this, share(std::move(metadata)));
}

}  // namespace weft::array
