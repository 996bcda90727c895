#pragma once

#include <map>

#include "array/io/file.hpp"

namespace weft::detail::arrays {

/// Where the elements of a variable lie in a file, in C order.
struct FlatExtent {
  std::uint64_t offset = 0;
  /// If not 0, each position of the first axis is a record of its own, and these lie this many bytes apart.
  std::uint64_t record_size = 0;
};

/// Finds each variable of a NetCDF 3 file. netCDF-C does not tell where they lie, and reads zeros past the end of a
/// file that is cut short. This throws Error for such a file.
[[nodiscard]] std::map<std::string, FlatExtent> read_classic_layout(const File& file);

}  // namespace weft::detail::arrays
