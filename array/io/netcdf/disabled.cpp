// Replaces the rest of array/io/netcdf/ in a build without netCDF-C and HDF5, so that every public function still
// links.

#include <weft/array/netcdf.hpp>
#include <weft/error.hpp>

namespace weft::array {
namespace {

[[noreturn]] void throw_netcdf_disabled(const std::string& function) {
  throw Error{function +
              " is not available, because this weft was built without netCDF-C and HDF5. Install them (Debian: "
              "libnetcdf-dev libhdf5-dev, conda-forge: libnetcdf hdf5), and build weft again with the CMake options "
              "-DWEFT_NETCDF=ON -DWEFT_ARRAY_FORMATS=ON."};
}

}  // namespace

Array from_netcdf(const Paths&, const std::string&, const FromNetcdfOptions&) { throw_netcdf_disabled("from_netcdf"); }

Array from_hdf5(const Paths&, const std::string&, const FromHdf5Options&) { throw_netcdf_disabled("from_hdf5"); }

Attributes netcdf_attrs(const Paths&, const std::string&) { throw_netcdf_disabled("netcdf_attrs"); }

void Array::to_netcdf(const Client&, const std::string&, const ToNetcdfOptions&) const {
  throw_netcdf_disabled("to_netcdf");
}

}  // namespace weft::array
