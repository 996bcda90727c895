#include "array/io/zarr/group_layout.hpp"

#include <limits>

#include "array/io/zarr/coordinates.hpp"
#include "array/io/zarr/metadata.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

/// What the metadata says of an array that is in the group already. All is empty if weft cannot read that.
struct Member {
  std::vector<std::string> dims{};
  Shape shape{};
  std::vector<std::string> named{};  ///< The variables that its attributes name.
  bool is_known = false;

  [[nodiscard]] bool uses(const std::string& name) const {
    return std::ranges::count(dims, name) + std::ranges::count(named, name) != 0;
  }
};
using Members = std::map<std::string, Member>;

Members members_of(const Store& group) {
  Members members;
  if (!group.exists()) return members;
  for (const std::string& name : group.members(std::numeric_limits<std::size_t>::max())) {
    Member& member = members[name];
    try {
      const std::optional<ZarrArray> array =
          read_zarr_array(group.child(name), {.decode_cf = false, .allows_texts = true});
      if (!array) continue;
      const auto text = [&](const char* attribute) { return text_of(array->attrs, attribute) + ' '; };
      member = {array->dims, array->shape, split(text("coordinates") + text("bounds") + text("grid_mapping"), ' '),
                true};
    } catch (const Error&) {
      // Its name is taken all the same.
    }
  }
  return members;
}

/// The coordinates and bounds that the variable `name` uses, and that nothing else does.
std::set<std::string> used_only_by(const std::string& name, const Members& members) {
  const auto reached_from = [&](std::set<std::string> names) {
    for (std::size_t before = 0; before != names.size();) {
      before = names.size();
      for (const auto& member : members) {
        const auto uses_it = [&](const std::string& user) { return members.at(user).uses(member.first); };
        if (!names.contains(member.first) && member.first != name && std::ranges::any_of(names, uses_it))
          names.insert(member.first);
      }
    }
    return names;
  };
  // An inner group, or an array that weft cannot read, may use any of them.
  const auto is_known = [](const auto& entry) { return entry.second.is_known; };
  if (!members.contains(name) || !std::ranges::all_of(members, is_known)) return {};
  std::set<std::string> own = reached_from({name}), rest;
  for (const auto& member : members) {
    if (!own.contains(member.first)) rest.insert(member.first);
  }
  for (const std::string& shared : reached_from(rest)) own.erase(shared);
  return own;
}

class LayoutPlanner {
 public:
  LayoutPlanner(const Path& group, const std::string& name, const Shape& shape,
                const std::vector<std::string>& given_dims)
      : group_{Store::folder(group)},
        name_{name},
        shape_{shape},
        given_dims_{given_dims},
        members_{members_of(group_)} {
    replaceable_ = used_only_by(name, members_);
    members_.erase(name);
  }

  GroupLayout run(const Metadata* metadata) && {
    metadata_ = metadata != nullptr ? *metadata : Metadata{std::vector<std::string>(shape_.size())};
    const std::vector<std::string> dims = cf_variables_of(name_, shape_, &metadata_, given_dims_).dims;
    metadata_ = with_dimensions(metadata_, without_repeats(dims));
    do {
      layout_.variables = cf_variables_of(name_, shape_, &metadata_, given_dims_);
    } while (resolve_coordinate() || resolve_dimension());
    // What stays in the group has the right values by now, and its own bounds.
    std::set<std::string> present;
    for (const Coordinate& other : layout_.variables.others) {
      if (stays(other.name()))
        present.insert({other.name(), text_of(other.attrs(), "bounds")});
      else if (const std::optional<Coordinate> stored = stored_like(other); stored && stored->attrs() == other.attrs())
        present.insert(other.name());
    }
    std::erase_if(layout_.variables.others, [&](const Coordinate& other) { return present.contains(other.name()); });
    return std::move(layout_);
  }

 private:
  /// Whether the member stays as it is.
  [[nodiscard]] bool stays(const std::string& member) const {
    const bool is_written = std::ranges::count(layout_.variables.others, member, &Coordinate::name) != 0;
    return members_.contains(member) && !(is_written && replaceable_.contains(member));
  }

  /// The member of the coordinate's name, if it has the same labels.
  [[nodiscard]] std::optional<Coordinate> stored_like(const Coordinate& coordinate) const {
    try {
      std::optional<Coordinate> stored = open_coordinate(group_, coordinate.name(), !has_packing(coordinate.attrs()));
      if (stored && same_labels(*stored, coordinate)) return stored;
    } catch (const Error&) {
      // What cannot be read is not known to be the same.
    }
    return std::nullopt;
  }

  [[nodiscard]] bool has_other_length(const std::string& dimension, std::int64_t length) const {
    return std::ranges::any_of(members_, [&](const auto& entry) {
      const Member& member = entry.second;
      const auto axis = std::ranges::find(member.dims, dimension) - member.dims.begin();
      if (axis == std::ssize(member.dims)) return entry.first == dimension && stays(entry.first);
      return member.shape[axis] != length && stays(entry.first);
    });
  }

  [[nodiscard]] bool is_taken(const Coordinate& coordinate) const {
    if (stays(coordinate.name())) return !stored_like(coordinate);
    // xarray cannot open a group in which a scalar is named after a dimension.
    return coordinate.dims().empty() && has_other_length(coordinate.name(), -1);
  }

  [[nodiscard]] std::string prefixed(const std::string& name) const {
    std::string result = name_ + '_' + name;
    while (metadata_.axis_of(result) || metadata_.find(result) != nullptr) result += '_';
    return result;
  }

  void warn(const std::string& name, const std::string& outcome) {
    layout_.warnings.push_back(fmt::format("the group {} has another {} than the variable {}, so that is {}.",
                                           in_quotes(group_.path().native()), in_quotes(name), in_quotes(name_),
                                           outcome));
  }

  /// These settle one conflict, and return whether they found one.
  bool resolve_dimension() {
    for (std::size_t axis = 0; axis < shape_.size() && given_dims_.empty(); ++axis) {
      const std::string dimension = metadata_.dims[axis];
      const Coordinate* labels = dimension != name_ ? metadata_.find(dimension) : nullptr;
      const bool has_other_labels =
          labels != nullptr ? is_taken(*labels) : metadata_.disputed.contains(dimension) && stays(dimension);
      if (dimension.empty() || (!has_other_length(dimension, shape_[axis]) && !has_other_labels)) continue;
      std::vector<std::string> dims = metadata_.dims;
      dims[axis] = prefixed(dimension);
      warn(dimension, "written as " + in_quotes(dims[axis]));
      metadata_ = with_dimensions(metadata_, dims);
      return true;
    }
    return false;
  }

  bool resolve_coordinate() {
    for (Coordinate& coordinate : metadata_.coords) {
      if (coordinate.name() == name_) continue;
      const bool follows_dimension = given_dims_.empty() && metadata_.axis_of(coordinate.name());
      if (!follows_dimension && is_taken(coordinate)) {
        const std::string name = prefixed(coordinate.name());
        warn(coordinate.name(), "written as " + in_quotes(name));
        if (text_of(metadata_.attrs, "grid_mapping") == coordinate.name()) metadata_.attrs["grid_mapping"] = name;
        coordinate = renamed(coordinate, name, coordinate.dims());
        return true;
      }
      const std::optional<Coordinate> bounds = coordinate.bounds();
      if (!bounds || stays(coordinate.name())) continue;
      std::vector<std::string> dims = bounds->dims();
      const bool has_other_vertices = has_other_length(dims.back(), bounds->shape().back());
      if (!has_other_vertices && !stays(bounds->name())) continue;
      if (has_other_vertices) dims.back() = prefixed(dims.back());
      coordinate = coordinate.with_bounds(
          renamed(*bounds, has_other_vertices ? bounds->name() : prefixed(bounds->name()), dims));
      return true;
    }
    return false;
  }

  Store group_;
  const std::string& name_;
  const Shape& shape_;
  const std::vector<std::string>& given_dims_;
  Members members_;  ///< Without the variable that is being replaced.
  std::set<std::string> replaceable_;
  Metadata metadata_;
  GroupLayout layout_;
};

}  // namespace

GroupLayout lay_out_in_group(const Path& group, const std::string& name, const Shape& shape, const Metadata* metadata,
                             const std::vector<std::string>& dims) {
  // Without names or coordinates of the array's own there is nothing to settle, and the members need not be read.
  if (metadata == nullptr || (metadata->coords.empty() && !dims.empty()))
    return {cf_variables_of(name, shape, metadata, dims)};
  return LayoutPlanner{group, name, shape, dims}.run(metadata);
}

}  // namespace weft::detail::arrays
