#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include <weft/array/array.hpp>
#include <weft/array/metadata.hpp>

/// NetCDF and HDF5 files. These functions throw Error if weft was built without WEFT_NETCDF.
namespace weft::array {

/// One path or a list. A path that names no file may be a pattern with `*`, `?` or `[...]`, which stands for the files
/// that match it, in the order of their names and of the numbers in those.
struct Paths : std::vector<std::string> {
  Paths(std::initializer_list<std::string> paths) : std::vector<std::string>(paths) {}
  template <std::convertible_to<std::string> Path>
  Paths(const Path& path) : std::vector<std::string>(1, path) {}
  template <std::convertible_to<std::string> Path>
  Paths(const std::vector<Path>& paths) : std::vector<std::string>(paths.begin(), paths.end()) {}
};

struct FromNetcdfOptions {
  Shape chunks{};  ///< The chunk lengths of the array. By default weft chooses them.
  /// False gives the stored numbers, without masks, `scale_factor` or `add_offset`.
  bool decode_cf = true;
  std::int64_t axis = 0;  ///< The axis along which several files are joined.
  /// Names that axis instead. If the variable has no such dimension, each file is one position of a new first axis.
  std::string concat_dim{};
};

struct FromHdf5Options {
  Shape chunks{};          ///< The chunk lengths of the array. By default weft chooses them.
  bool decode_cf = false;  ///< True applies masks, `scale_factor` and `add_offset`.
  std::int64_t axis = 0;   ///< The axis along which several files are joined.
};

struct ToNetcdfOptions {
  std::string variable{};                 ///< The name of the array in the file. It must be given.
  std::vector<std::string> dimensions{};  ///< A name for each axis, in place of the array's own.
  Attributes global_attrs{};              ///< The attributes of the file itself.
};

/// Opens a variable of NetCDF 3 or 4, such as "tas" or "group/tas", with its dimensions, coordinates and attributes.
/// Several files are joined in the order given. The workers read the elements, so they must see the same paths.
[[nodiscard]] WEFT_API Array from_netcdf(const Paths& paths, const std::string& variable,
                                         const FromNetcdfOptions& options = {});
/// Likewise for a dataset of HDF5, with its attributes.
[[nodiscard]] WEFT_API Array from_hdf5(const Paths& paths, const std::string& dataset,
                                       const FromHdf5Options& options = {});

/// The global attributes of a NetCDF file, or those of a group in it, such as "outer/inner". Of several files, it reads
/// the first. The result can be given as `ToNetcdfOptions::global_attrs`.
[[nodiscard]] WEFT_API Attributes netcdf_attrs(const Paths& paths, const std::string& group = "");

}  // namespace weft::array
