#include "array/metadata/cf_variables.hpp"

#include <fmt/core.h>

#include <sstream>

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

std::vector<std::string> words_in(const std::string& text) {
  std::istringstream stream{text};
  return {std::istream_iterator<std::string>{stream}, {}};
}

std::optional<Coordinate> try_to_open(const VariableOpener& open, const std::string& name, const std::string& owner) {
  try {
    return open(name);
  } catch (const Error& error) {
    log::warning("'{}' is opened without its coordinate '{}': {}", printable(owner), printable(name), error.what());
    return std::nullopt;
  }
}

/// Removes the attributes that name other variables of the file, which another file need not have.
Coordinate without_references(const Coordinate& coordinate) {
  Attributes attrs = coordinate.attrs();
  attrs.erase("bounds");
  attrs.erase("coordinates");
  return with_attributes(coordinate, std::move(attrs));
}

Coordinate with_stored_bounds(const Coordinate& stored, const VariableOpener& open, const std::string& owner) {
  const std::string name = text_of(stored.attrs(), "bounds");
  const std::optional<Coordinate> bounds = name.empty() ? std::nullopt : try_to_open(open, name, owner);
  Coordinate coordinate = without_references(stored);
  try {
    return bounds ? coordinate.with_bounds(without_references(*bounds)) : coordinate;
  } catch (const Error&) {
    return coordinate;  // Files often keep bounds that no longer fit, after a part of them was selected.
  }
}

void check_name(const std::string& name) {
  if (name.starts_with('.') || name == "zarr.json" || name.find_first_of({"/\0", 2}) != std::string::npos) {
    throw Error{fmt::format("'{}' cannot name a coordinate. Use a name without slashes that does not start with a dot.",
                            printable(name))};
  }
}

// An axis that is written under another name may stand for something else by now, as after a Fourier transform.
Metadata without_renamed_axes(Metadata metadata, const std::vector<std::string>& dims) {
  for (std::size_t axis = 0; axis < std::min(dims.size(), metadata.dims.size()); ++axis) {
    if (dims[axis] == metadata.dims[axis]) continue;
    std::erase_if(metadata.coords, [&](const Coordinate& coordinate) {
      return lies_along(coordinate, metadata.dims[axis]) && !is_group_labels(coordinate);
    });
  }
  return metadata;
}

}  // namespace

Metadata read_cf_variables(const std::string& name, const Shape& shape, std::vector<std::string> dims, Attributes attrs,
                           const VariableOpener& open) {
  dims.resize(shape.size());
  Metadata metadata{without_repeats(std::move(dims)), std::move(attrs)};
  std::vector<std::string> names = metadata.dims;
  for (std::string& word :
       words_in(text_of(metadata.attrs, "coordinates") + ' ' + text_of(metadata.attrs, "grid_mapping"))) {
    if (word.ends_with(':')) word.pop_back();  // As in "crs: x y".
    if (word != name) names.push_back(std::move(word));
  }
  metadata.attrs.erase("coordinates");
  metadata.attrs.erase("bounds");
  for (const std::string& one : without_repeats(std::move(names))) {
    const std::optional<Coordinate> stored = one.empty() ? std::nullopt : try_to_open(open, one, name);
    if (stored && fits(*stored, metadata, shape)) metadata.coords.push_back(with_stored_bounds(*stored, open, name));
  }
  return metadata;
}

CfVariables cf_variables_of(const std::string& name, const Shape& shape, const Metadata* metadata,
                            const std::vector<std::string>& dims) {
  Metadata own = metadata != nullptr ? *metadata : Metadata{std::vector<std::string>(shape.size())};
  if (!dims.empty()) own = with_dimensions(without_renamed_axes(std::move(own), dims), without_repeats(dims));
  CfVariables variables{dims.empty() ? own.dims : dims, own.attrs};
  std::map<std::string, std::int64_t> lengths;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (variables.dims[axis].empty()) variables.dims[axis] = fmt::format("{}_dim_{}", name, axis);
    lengths[variables.dims[axis]] = shape[axis];
  }

  std::set<std::string> used{name};
  std::string listed;
  for (const Coordinate& coordinate : own.coords) {
    if (coordinate.name() == name) {
      // An array that lies along only the dimension of its name is meant to be that coordinate.
      if (variables.dims != std::vector{name}) variables.name_conflict = "it displaces the coordinate of that name";
      continue;
    }
    check_name(coordinate.name());
    if (coordinate.dims() != std::vector{coordinate.name()}) listed += (listed.empty() ? "" : " ") + coordinate.name();
    Attributes attrs = coordinate.attrs();
    if (std::optional<Coordinate> bounds = coordinate.bounds()) {
      // Bounds get other names where theirs are taken.
      std::string bounds_name = bounds->name();
      std::vector<std::string> bounds_dims = bounds->dims();
      const std::int64_t vertices = bounds->shape().back();
      while (own.find(bounds_name) != nullptr || !used.insert(bounds_name).second) bounds_name += '_';
      while (lengths.try_emplace(bounds_dims.back(), vertices).first->second != vertices) bounds_dims.back() += '_';
      check_name(bounds_name);
      if (bounds_dims.back() == name && variables.dims != std::vector{name})
        variables.name_conflict = fmt::format("that is a dimension of the bounds '{}'", printable(bounds_name));
      attrs["bounds"] = bounds_name;
      variables.others.push_back(renamed(*bounds, bounds_name, bounds_dims));
    }
    variables.others.push_back(with_attributes(without_bounds(coordinate), std::move(attrs)));
  }
  if (!listed.empty()) variables.attrs["coordinates"] = listed;
  return variables;
}

}  // namespace weft::detail::arrays
