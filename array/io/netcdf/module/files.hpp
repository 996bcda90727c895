#pragma once

#include "array/io/netcdf/library.hpp"

/// The methods of NetcdfLibrary, which have a file each.
namespace weft::detail::arrays {

[[nodiscard]] std::unique_ptr<NetcdfFile> open_netcdf_file(const std::string& path);
[[nodiscard]] std::unique_ptr<NetcdfDraft> create_netcdf_draft(const std::string& path);
[[nodiscard]] std::unique_ptr<Hdf5Dataset> open_hdf5_dataset(const std::string& path, const std::string& name);
[[nodiscard]] Texts hdf5_dataset_names(const std::string& path);

}  // namespace weft::detail::arrays
