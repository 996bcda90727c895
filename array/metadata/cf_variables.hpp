#pragma once

#include "array/metadata/metadata.hpp"

/// How the CF conventions lay out an array's metadata as the variables of a NetCDF file or a Zarr group.
namespace weft::detail::arrays {

/// Opens another variable of the same file with `stored_coordinate`, or gives nothing if there is none of that name. If
/// it throws Error, the variable is left out with a warning.
using VariableOpener = std::function<std::optional<Coordinate>(const std::string& name)>;

/// The metadata of the variable `name`. Its coordinates are the variables that its dimensions and its attributes
/// `coordinates` and `grid_mapping` name, with their `bounds`. `dims` is empty, or has one name for each axis.
[[nodiscard]] Metadata read_cf_variables(const std::string& name, const Shape& shape, std::vector<std::string> dims,
                                         Attributes attrs, const VariableOpener& open);

/// What to write for an array.
struct CfVariables {
  std::vector<std::string> dims{};  ///< None is empty.
  Attributes attrs{};               ///< With `coordinates`, if that is needed.
  /// The other variables: coordinates, with the attribute `bounds`, and their bounds. Each is written under its name.
  std::vector<Coordinate> others{};
  /// Why the array should have another name, or else empty.
  std::string name_conflict{};
};

/// `metadata` may be null. `dims` replaces its names unless it is empty, and an axis without a name is called
/// `NAME_dim_0` and so on. A coordinate that is called `name` is left out. Throws Error if a coordinate's name cannot
/// be stored.
[[nodiscard]] CfVariables cf_variables_of(const std::string& name, const Shape& shape, const Metadata* metadata,
                                          const std::vector<std::string>& dims);

}  // namespace weft::detail::arrays
