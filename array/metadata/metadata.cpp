#include "array/metadata/metadata.hpp"

namespace weft::detail::arrays {

const Coordinate* Metadata::find(const std::string& name) const {
  const auto found = std::ranges::find(coords, name, &Coordinate::name);
  return found == coords.end() ? nullptr : &*found;
}

std::optional<std::size_t> Metadata::axis_of(const std::string& dimension) const {
  const auto found = std::ranges::find(dims, dimension);
  if (found == dims.end() || dimension.empty()) return std::nullopt;
  return found - dims.begin();
}

MetadataPtr share(Metadata metadata) {
  const bool has_names = !std::ranges::all_of(metadata.dims, [](const std::string& one) { return one.empty(); });
  if (!has_names && metadata.attrs.empty() && metadata.coords.empty() && metadata.disputed.empty()) return nullptr;
  return std::make_shared<const Metadata>(std::move(metadata));
}

bool fits(const Coordinate& coordinate, const Metadata& metadata, const Shape& shape) {
  const std::vector<std::string> dims = coordinate.dims();
  const Shape lengths = coordinate.shape();
  for (std::size_t own = 0; own < dims.size(); ++own) {
    const std::optional<std::size_t> axis = metadata.axis_of(dims[own]);
    if (!axis || shape[*axis] != lengths[own]) return false;
  }
  // xarray cannot open a file in which a scalar is named after a dimension.
  return !dims.empty() || !metadata.axis_of(coordinate.name());
}

std::vector<std::string> without_repeats(std::vector<std::string> dims) {
  for (auto name = dims.begin(); name != dims.end(); ++name) {
    if (std::find(dims.begin(), name, *name) != name) name->clear();
  }
  return dims;
}

Metadata with_dimensions(const Metadata& metadata, const std::vector<std::string>& dims) {
  Metadata result{dims, metadata.attrs};
  const auto new_name = [&](const std::string& name) {
    const std::optional<std::size_t> axis = metadata.axis_of(name);
    return axis ? dims[*axis] : name;
  };
  for (const std::string& name : metadata.disputed) result.disputed.insert(new_name(name));
  for (const Coordinate& coordinate : metadata.coords) {
    std::vector<std::string> own = coordinate.dims();
    std::ranges::transform(own, own.begin(), new_name);
    if (std::ranges::any_of(own, [](const std::string& one) { return one.empty(); }) ||
        (own.empty() && result.axis_of(coordinate.name())))
      continue;
    std::string name = new_name(coordinate.name());
    // Another coordinate that has the dimension's new name already keeps it.
    const Coordinate* holder = metadata.find(name);
    if (name.empty() || (holder != nullptr && !holder->dims().empty() && new_name(name) == name))
      name = coordinate.name();
    if (result.find(name) == nullptr) result.coords.push_back(renamed(coordinate, std::move(name), own));
  }
  return result;
}

}  // namespace weft::detail::arrays
