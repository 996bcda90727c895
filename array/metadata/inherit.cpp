#include "array/metadata/inherit.hpp"

#include <numeric>

#include "array/metadata/merge.hpp"

namespace weft::detail::arrays {
namespace {

using array::Array;

constexpr std::int64_t no_axis = AxisMap::none;

const MetadataPtr& metadata_of(const Array& x) { return ArrayAccess::metadata(x); }

Array bare(Array result) { return ArrayAccess::with_metadata(std::move(result), nullptr); }

Array described(Array result, Metadata metadata) {
  return ArrayAccess::with_metadata(std::move(result), share(std::move(metadata)));
}

bool has_no_metadata(std::span<const Array> arrays) {
  return std::ranges::none_of(arrays, [](const Array& x) { return metadata_of(x) != nullptr; });
}

Shape first_axes(std::size_t count) {
  Shape axes = repeated(count, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Attributes kept(const Attributes& attrs, Keep keep) {
  return keep == Keep::all ? attrs : keep == Keep::units ? units_only(attrs) : Attributes{};
}

/// The metadata of an array whose axes are the axes `sources` of `old`, or new ones for `no_axis`. It has no
/// attributes.
Metadata on_axes(const Metadata& old, const Shape& sources) {
  Metadata result{.disputed = old.disputed};
  for (const std::int64_t axis : sources) result.dims.push_back(axis == no_axis ? "" : old.dims[axis]);
  const auto is_kept = [&](const std::string& dimension) { return result.axis_of(dimension).has_value(); };
  for (const Coordinate& coordinate : old.coords) {
    if (std::ranges::all_of(coordinate.dims(), is_kept)) result.coords.push_back(coordinate);
  }
  return result;
}

/// Drops the coordinates along an axis whose positions have changed their meaning.
void unlabel(Metadata& metadata, std::size_t axis) {
  std::erase_if(metadata.coords, [&](const Coordinate& one) { return lies_along(one, metadata.dims[axis]); });
  metadata.disputed.erase(metadata.dims[axis]);
}

/// The parts that have elements along the axis, or the first if none has.
std::vector<Described> filled_parts(std::span<const Array> parts, std::size_t axis) {
  std::vector<Described> filled;
  for (const Array& part : parts) {
    if (part.shape()[axis] != 0) filled.push_back({metadata_of(part), part.shape()});
  }
  if (filled.empty()) filled.push_back({metadata_of(parts.front()), parts.front().shape()});
  return filled;
}

/// The names of the scalar coordinates that every part has, and that are not the same in all.
std::vector<std::string> varying_scalars(std::span<const Array> parts) {
  std::vector<std::string> names;
  if (!metadata_of(parts.front())) return names;
  for (const Coordinate& first : metadata_of(parts.front())->coords) {
    bool is_in_all = true, varies = false;
    for (std::size_t i = 0; is_in_all && i < parts.size(); ++i) {
      const Coordinate* own = metadata_of(parts[i]) ? metadata_of(parts[i])->find(first.name()) : nullptr;
      is_in_all = own != nullptr && own->dims().empty() && !metadata_of(parts[i])->axis_of(first.name());
      varies = varies || (is_in_all && !same_labels(first, *own));
    }
    if (is_in_all && varies) names.push_back(first.name());
  }
  return names;
}

/// One operand of a matrix product as an input that broadcasts to the result, without the axis that is summed over.
/// `gap` is where the other operand's own axis goes, counted from the end, or 0 if that operand is a vector.
Described factor(const Array& x, std::int64_t summed_axis, std::int64_t gap) {
  Shape sources = first_axes(x.ndim());
  sources.erase(sources.begin() + summed_axis);
  if (gap != 0 && x.ndim() > 1) sources.insert(sources.end() - (gap - 1), no_axis);
  if (x.ndim() == 1 || !metadata_of(x)) sources.clear();
  Shape shape;
  for (const std::int64_t axis : sources) shape.push_back(axis == no_axis ? 1 : x.shape()[axis]);
  return {metadata_of(x) ? share(on_axes(*metadata_of(x), sources)) : nullptr, shape};
}

}  // namespace

Array inherit(Array result, const Array& x, Keep keep) {
  const MetadataPtr& old = metadata_of(x);
  if (!old || keep == Keep::all || old->attrs.empty()) return ArrayAccess::with_metadata(std::move(result), old);
  return described(std::move(result), {old->dims, kept(old->attrs, keep), old->coords, old->disputed});
}

Array inherit_cast(Array result, const Array& x) {
  const MetadataPtr& old = metadata_of(x);
  if (!old || old->attrs.empty()) return inherit(std::move(result), x, Keep::all);
  Attributes attrs = after_cast(old->attrs, x.dtype(), result.dtype());
  return described(std::move(result), {old->dims, std::move(attrs), old->coords, old->disputed});
}

Array inherit_elementwise(Array result, std::span<const Array> operands) {
  const auto first = std::ranges::find_if(operands, [](const Array& x) { return metadata_of(x) != nullptr; });
  if (first == operands.end()) return bare(std::move(result));
  const auto adds_nothing = [&](const Array& x) { return !metadata_of(x) || metadata_of(x) == metadata_of(*first); };
  if (first->shape() == result.shape() && std::ranges::all_of(operands, adds_nothing))
    return inherit(std::move(result), *first, Keep::none);
  std::vector<Described> inputs;
  for (const Array& x : operands) inputs.push_back({metadata_of(x), x.shape()});
  Metadata metadata = merge(inputs, result.shape());
  return described(std::move(result), std::move(metadata));
}

Array inherit_view(Array result, const Array& x, const View& view) {
  const MetadataPtr& old = metadata_of(x);
  if (!old) return bare(std::move(result));
  Metadata metadata{std::vector<std::string>(result.ndim()),
                    result.size() == x.size() ? old->attrs : without_extremes(old->attrs), old->coords, old->disputed};
  for (std::size_t axis = 0; axis < view.size(); ++axis) {
    const AxisMap& map = view[axis];
    const std::string& name = old->dims[axis];
    if (map.axis != no_axis) metadata.dims[map.axis] = name;
    for (Coordinate& coordinate : metadata.coords) {
      coordinate = map.axis == no_axis ? select_one(coordinate, name, map.start)
                                       : select(coordinate, name, {map.start, map.step, result.shape()[map.axis]});
    }
  }
  for (Coordinate& coordinate : metadata.coords) coordinate = transposed(coordinate, metadata.dims);
  std::erase_if(metadata.coords, [&](const Coordinate& one) { return !fits(one, metadata, result.shape()); });
  return described(std::move(result), std::move(metadata));
}

Array inherit_taken(Array result, const Array& x, const std::vector<std::int64_t>& indices, std::int64_t axis) {
  if (!metadata_of(x)) return bare(std::move(result));
  axis = normalize_axes({axis}, x.shape()).front();
  auto list = std::make_shared<std::vector<std::int64_t>>(indices);
  for (std::int64_t& index : *list) index += index < 0 ? x.shape()[axis] : 0;
  // Repeated positions spread each over a group, as the months of a climatology are spread over time.
  std::vector<std::int64_t> sorted = *list;
  std::ranges::sort(sorted);
  const bool has_repeats = std::ranges::adjacent_find(sorted) != sorted.end();
  const Positions positions{0, 1, std::ssize(indices), std::move(list)};
  Metadata metadata = *metadata_of(x);
  metadata.attrs = without_extremes(std::move(metadata.attrs));
  for (Coordinate& coordinate : metadata.coords) {
    coordinate = select(coordinate, metadata.dims[axis], positions);
    if (has_repeats && coordinate.name() == metadata.dims[axis]) coordinate = as_group_labels(coordinate);
  }
  return described(std::move(result), std::move(metadata));
}

Array inherit_reduced(Array result, const Array& x, const Shape& axes, Keep keep) {
  if (!metadata_of(x)) return bare(std::move(result));
  Metadata metadata = *metadata_of(x);
  Shape sources = first_axes(x.ndim());
  for (const std::int64_t axis : normalize_axes(axes, x.shape())) {
    unlabel(metadata, axis);
    if (result.ndim() != x.ndim()) std::erase(sources, axis);
  }
  metadata = on_axes(metadata, sources);
  metadata.attrs = kept(metadata_of(x)->attrs, keep);
  return described(std::move(result), std::move(metadata));
}

Array inherit_grouped(Array result, const Array& x, std::int64_t axis, const std::vector<std::int64_t>& groups,
                      Keep keep) {
  axis = normalize_axes({axis}, x.shape()).front();
  Metadata metadata = metadata_of(x) ? *metadata_of(x) : Metadata{std::vector<std::string>(x.ndim())};
  metadata.attrs = kept(metadata.attrs, keep);
  unlabel(metadata, axis);
  metadata.dims[axis].clear();
  std::string name = "group";
  for (int number = 2; metadata.axis_of(name) || metadata.find(name) != nullptr; ++number)
    name = "group_" + std::to_string(number);
  metadata.dims[axis] = name;
  metadata.disputed.erase(name);
  metadata.coords.push_back(as_group_labels({name, groups}));
  return described(std::move(result), std::move(metadata));
}

Array inherit_padded(Array result, const Array& x) {
  if (!metadata_of(x)) return bare(std::move(result));
  Metadata metadata = *metadata_of(x);
  metadata.attrs = without_limits(std::move(metadata.attrs));
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    if (result.shape()[axis] != x.shape()[axis]) unlabel(metadata, axis);
  }
  return described(std::move(result), std::move(metadata));
}

Array inherit_mapped(Array result, const Array& x) {
  if (!metadata_of(x)) return bare(std::move(result));
  Shape sources = repeated(result.ndim(), no_axis);
  const std::vector<Shape> before = x.chunks(), after = result.chunks();
  for (std::size_t axis = 0; before.size() == after.size() && axis < after.size(); ++axis) {
    if (before[axis] == after[axis]) sources[axis] = static_cast<std::int64_t>(axis);
  }
  return described(std::move(result), on_axes(*metadata_of(x), sources));
}

Array inherit_reshaped(Array result, const Array& x) {
  if (!metadata_of(x) || result.shape() == x.shape()) return inherit(std::move(result), x, Keep::all);
  // An axis is unchanged if it has the same length and the same stride.
  const Shape old_strides = strides_of(x.shape()), strides = strides_of(result.shape());
  Shape sources = repeated(result.ndim(), no_axis);
  for (std::size_t axis = 0; x.size() != 0 && axis < result.ndim(); ++axis) {
    for (std::int64_t old = 0; sources[axis] == no_axis && old < std::ssize(old_strides); ++old) {
      if (x.shape()[old] == result.shape()[axis] && old_strides[old] == strides[axis] &&
          std::ranges::count(sources, old) == 0)
        sources[axis] = old;
    }
  }
  Metadata metadata = on_axes(*metadata_of(x), sources);
  metadata.attrs = metadata_of(x)->attrs;
  return described(std::move(result), std::move(metadata));
}

Array inherit_concatenated(Array result, std::span<const Array> parts, std::int64_t axis) {
  if (has_no_metadata(parts)) return bare(std::move(result));
  axis = normalize_axes({axis}, result.shape()).front();
  Metadata metadata = merge_along(filled_parts(parts, axis), axis, result.shape());
  return described(std::move(result), std::move(metadata));
}

Array inherit_stacked(Array result, std::span<const Array> parts, std::int64_t axis) {
  if (has_no_metadata(parts)) return bare(std::move(result));
  axis = normalize_axes({axis}, result.shape()).front();
  // Scalars that vary label the new axis, which is named after the first of them.
  const std::vector<std::string> varying = varying_scalars(parts);
  Shape shape = result.shape();
  shape[axis] = 1;
  std::vector<Described> layers;
  for (const Array& part : parts) {
    Described& layer = layers.emplace_back(Described{nullptr, shape});
    if (!metadata_of(part)) continue;
    Metadata metadata = *metadata_of(part);
    metadata.dims.insert(metadata.dims.begin() + axis, varying.empty() ? "" : varying.front());
    for (Coordinate& coordinate : metadata.coords) {
      if (std::ranges::count(varying, coordinate.name()) != 0) coordinate = expanded(coordinate, varying.front());
    }
    layer.metadata = share(std::move(metadata));
  }
  Metadata metadata = merge_along(layers, axis, result.shape());
  return described(std::move(result), std::move(metadata));
}

Array inherit_matmul(Array result, const Array& a, const Array& b) {
  if (!metadata_of(a) && !metadata_of(b)) return bare(std::move(result));
  const auto last_of = [](const Array& x) { return static_cast<std::int64_t>(x.ndim()) - 1; };
  const std::vector<Described> factors{factor(a, last_of(a), b.ndim() > 1 ? 1 : 0),
                                       factor(b, std::max<std::int64_t>(last_of(b) - 1, 0), a.ndim() > 1 ? 2 : 0)};
  Metadata metadata = merge(factors, result.shape());
  return described(std::move(result), std::move(metadata));
}

}  // namespace weft::detail::arrays
