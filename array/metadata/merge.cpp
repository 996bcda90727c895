#include "array/metadata/merge.hpp"

#include <weft/error.hpp>

#include "array/metadata/join.hpp"

namespace weft::detail::arrays {
namespace {

/// How much an input's name for an axis counts.
enum class Claim : std::uint8_t { none, groups, full };

Claim claim_of(const Described& input, std::size_t own_axis, const Shape& shape) {
  const std::string& name = input.metadata->dims[own_axis];
  if (name.empty() || input.shape[own_axis] != shape[shape.size() - input.shape.size() + own_axis]) return Claim::none;
  const Coordinate* labels = input.metadata->find(name);
  return labels != nullptr && is_group_labels(*labels) ? Claim::groups : Claim::full;
}

class Merger {
 public:
  Merger(std::span<const Described> inputs, const Shape& shape) : shape_{shape}, claims_(shape.size()) {
    for (const Described& input : inputs) {
      if (input.metadata) inputs_.push_back(&input);
      if (input.metadata && !input.metadata->disputed.empty()) disputing_.push_back(&input);
    }
  }

  Metadata run() && {
    name_axes();
    // Scalars come last, since they yield to a coordinate of the same name that has dimensions.
    add_coordinates(false);
    add_coordinates(true);
    record_disputes();
    return std::move(result_);
  }

 private:
  void name_axes() {
    std::vector<std::string> names(shape_.size());
    for (const Described* input : inputs_) {
      for (std::size_t own = 0, axis = shape_.size() - input->shape.size(); axis < shape_.size(); ++own, ++axis) {
        const Claim claim = claim_of(*input, own, shape_);
        const std::string& name = input->metadata->dims[own];
        if (claim == claims_[axis] && name != names[axis]) names[axis].clear();
        if (claim <= claims_[axis]) continue;
        claims_[axis] = claim;
        names[axis] = name;
      }
    }
    for (const std::string& name : names) result_.dims.push_back(std::ranges::count(names, name) == 1 ? name : "");
  }

  /// Whether the result has this dimension from the input.
  [[nodiscard]] bool gives(const Described& input, const std::string& dimension) const {
    const std::optional<std::size_t> own = input.metadata->axis_of(dimension);
    if (!own) return false;
    const std::size_t axis = shape_.size() - input.shape.size() + *own;
    return result_.dims[axis] == dimension && claim_of(input, *own, shape_) != Claim::none;
  }

  /// Whether an input that has the coordinate's dimensions has lost it, or the labels of one of them, to a dispute.
  [[nodiscard]] bool is_disputed(const std::string& name, const std::vector<std::string>& dims) const {
    return std::ranges::any_of(disputing_, [&](const Described* input) {
      const std::set<std::string>& disputed = input->metadata->disputed;
      const auto is_given = [&](const std::string& dimension) { return gives(*input, dimension); };
      const auto is_lost = [&](const std::string& dimension) {
        return disputed.contains(dimension) && is_given(dimension);
      };
      return std::ranges::any_of(dims, is_lost) || (disputed.contains(name) && std::ranges::all_of(dims, is_given));
    });
  }

  void add_coordinates(bool scalars) {
    for (const Described* input : inputs_) {
      const auto is_given = [&](const std::string& dimension) { return gives(*input, dimension); };
      for (const Coordinate& coordinate : input->metadata->coords) {
        const std::vector<std::string> dims = coordinate.dims();
        if (dims.empty() != scalars || (scalars && result_.axis_of(coordinate.name()))) continue;
        if (std::ranges::all_of(dims, is_given) && !is_disputed(coordinate.name(), dims)) add(coordinate);
      }
    }
  }

  void add(const Coordinate& coordinate) {
    const auto held = std::ranges::find(result_.coords, coordinate.name(), &Coordinate::name);
    if (held == result_.coords.end()) return result_.coords.push_back(coordinate);
    if (conflicts_.contains(held->name()) || (coordinate.dims().empty() && !held->dims().empty())) return;
    const std::optional<Coordinate> bounds = held->bounds(), other_bounds = coordinate.bounds();
    if (!same_labels(*held, coordinate))
      conflicts_.insert(held->name());
    else if (bounds && other_bounds && !same_labels(*bounds, *other_bounds))
      *held = without_bounds(*held);
  }

  void record_disputes() {
    std::erase_if(result_.coords, [&](const Coordinate& coordinate) { return conflicts_.contains(coordinate.name()); });
    result_.disputed = std::move(conflicts_);
    for (const Described* input : disputing_) {
      for (const std::string& name : input->metadata->disputed) {
        if (result_.axis_of(name) ? gives(*input, name) : result_.find(name) == nullptr) result_.disputed.insert(name);
      }
    }
  }

  std::vector<const Described*> inputs_;
  std::vector<const Described*> disputing_;  ///< The inputs that have had disputes.
  const Shape& shape_;
  std::vector<Claim> claims_;        ///< The strongest for each axis.
  std::set<std::string> conflicts_;  ///< The coordinates on which the inputs disagree.
  Metadata result_;
};

/// Joins the coordinate of this name, if every part has one that can be joined. Every part has metadata.
std::optional<Coordinate> joined(std::span<const Described> parts, const std::string& name,
                                 const std::string& dimension) {
  std::vector<Coordinate> pieces;
  for (const Described& part : parts) {
    const Coordinate* piece = part.metadata->find(name);
    if (piece == nullptr || obstacle_to_join(pieces.empty() ? *piece : pieces.front(), *piece, dimension))
      return std::nullopt;
    pieces.push_back(*piece);
  }
  try {
    return join(pieces, dimension);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

Metadata merge(std::span<const Described> inputs, const Shape& shape) { return Merger{inputs, shape}.run(); }

Metadata merge_along(std::span<const Described> parts, std::size_t axis, const Shape& shape) {
  std::vector<Described> across;
  for (const Described& part : parts) {
    if (!part.metadata) continue;
    Metadata rest{part.metadata->dims, {}, part.metadata->coords, part.metadata->disputed};
    std::erase_if(rest.coords, [&](const Coordinate& coordinate) { return lies_along(coordinate, rest.dims[axis]); });
    across.push_back({share(std::move(rest)), shape});
  }
  Metadata result = merge(across, shape);
  // A scalar that some part lacks does not describe that part.
  std::erase_if(result.coords, [&](const Coordinate& coordinate) {
    const auto lacks_it = [&](const Described& part) {
      const Coordinate* own = part.metadata ? part.metadata->find(coordinate.name()) : nullptr;
      return own == nullptr || !own->dims().empty();
    };
    return coordinate.dims().empty() && std::ranges::any_of(parts, lacks_it);
  });
  if (across.size() != parts.size()) return result;

  const Metadata& first = *parts.front().metadata;
  result.attrs = without_extremes(first.attrs);
  for (const Described& part : parts) result.attrs = in_common(std::move(result.attrs), part.metadata->attrs);
  for (const Coordinate& coordinate : first.coords) {
    if (!lies_along(coordinate, result.dims[axis]) || result.find(coordinate.name()) != nullptr) continue;
    const std::optional<Coordinate> whole = joined(parts, coordinate.name(), result.dims[axis]);
    if (whole && fits(*whole, result, shape)) result.coords.push_back(*whole);
  }
  return result;
}

}  // namespace weft::detail::arrays
