#pragma once

#include "array/io/file.hpp"
#include "array/metadata/cf_variables.hpp"

namespace weft::detail::arrays {

/// How a variable and its coordinates go into a group, whose members share their dimensions and coordinates.
struct GroupLayout {
  /// `others` has only those that must be written, and not those that the group has already.
  CfVariables variables{};
  std::vector<std::string> warnings{};
};

/// `group` need not exist. A dimension or coordinate for which the group has other lengths or values gets the
/// variable's name as a prefix, unless only the variable that is being replaced uses it. Names in `dims` are never
/// changed.
[[nodiscard]] GroupLayout lay_out_in_group(const Path& group, const std::string& name, const Shape& shape,
                                           const Metadata* metadata, const std::vector<std::string>& dims);

}  // namespace weft::detail::arrays
