# Sets WEFT_HAS_NETCDF. Without netCDF-C and HDF5 weft still builds, and the functions that need them throw.
option(WEFT_NETCDF "Read and write NetCDF and HDF5 files, if netCDF-C and HDF5 are found" ON)

set(WEFT_HAS_NETCDF OFF)
if(NOT WEFT_NETCDF OR NOT WEFT_ARRAY_FORMATS)
  message(STATUS "NetCDF and HDF5: none, as WEFT_NETCDF or WEFT_ARRAY_FORMATS is off.")
  return()
endif()

# CMake's module for HDF5 needs a C compiler, which weft does not.
find_path(WEFT_netcdf_INCLUDE_DIR netcdf.h)
find_library(WEFT_netcdf_LIBRARY netcdf)
find_path(WEFT_hdf5_INCLUDE_DIR H5public.h PATH_SUFFIXES hdf5/serial)
find_library(WEFT_hdf5_LIBRARY NAMES hdf5_serial hdf5 NAMES_PER_DIR)

set(hdf5_version 0)
if(WEFT_hdf5_INCLUDE_DIR)
  file(STRINGS ${WEFT_hdf5_INCLUDE_DIR}/H5public.h hdf5_version REGEX "^#define H5_VERS_(MAJOR|MINOR|RELEASE) ")
  list(TRANSFORM hdf5_version REPLACE "^#define [A-Z5_]+ +([0-9]+).*" "\\1")
  list(JOIN hdf5_version . hdf5_version)
endif()

if(WEFT_netcdf_INCLUDE_DIR AND WEFT_netcdf_LIBRARY AND WEFT_hdf5_LIBRARY AND hdf5_version VERSION_GREATER_EQUAL 1.10.7)
  set(WEFT_HAS_NETCDF ON)
  message(STATUS "NetCDF and HDF5: ${WEFT_netcdf_LIBRARY} and HDF5 ${hdf5_version}")
else()
  message(STATUS "NetCDF and HDF5: none, as netCDF-C and HDF5 1.10.7 or later were not both found "
                 "(Debian: libnetcdf-dev libhdf5-dev, conda-forge: libnetcdf hdf5).")
endif()
