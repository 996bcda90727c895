#pragma once

#include <vector>

#include "array/io/file.hpp"

namespace weft::detail::arrays {

inline constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1a\n";

/// Makes the paths absolute, and replaces each pattern by the files that match it. Throws Error for a URL, a pattern
/// that matches nothing, or an empty list.
[[nodiscard]] std::vector<Path> expand_paths(const std::vector<std::string>& paths);

/// A file that has the signature of NetCDF 3 or of HDF5. Nothing else is shown to the libraries, which would take some
/// paths for addresses on the network.
struct InputFile {
  /// Throws Error if there is no such file, or if it is of another format.
  explicit InputFile(Path full_path);

  Path path;
  File file;
  bool is_classic;  ///< Whether it is NetCDF 3. NetCDF 4 is HDF5.
};

}  // namespace weft::detail::arrays
