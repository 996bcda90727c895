#pragma once

#include "array/io/netcdf/module/calls.hpp"

/// Interprets the types and the attributes of HDF5. The caller holds the LibraryLock.
namespace weft::detail::arrays {

/// How the elements of a dataset are read.
struct Hdf5ElementType {
  std::string name;  ///< As `stored_type` takes it.
  Hdf5Id in_memory;
  bool needs_conversion = false;  ///< Whether the stored bits differ from those of `name`, as for a 12-bit integer.
};

[[nodiscard]] Hdf5ElementType element_type_of(hid_t dataset);
[[nodiscard]] RawAttributes attributes_of(hid_t object);

}  // namespace weft::detail::arrays
