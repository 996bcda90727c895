# Adds NetCDF and HDF5 to weft_array, or else functions that throw; see cmake/netcdf.cmake.
if(NOT WEFT_HAS_NETCDF)
  target_sources(weft_array PRIVATE disabled.cpp)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/disabled.cpp)
target_sources(weft_array PRIVATE ${sources})

# Only this module links netCDF-C and HDF5, which bring dozens of other libraries. library.cpp loads it on first use.
file(GLOB sources CONFIGURE_DEPENDS module/*.cpp)
add_library(weft_netcdf MODULE ${sources})
target_include_directories(weft_netcdf PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
weft_link_library(weft_netcdf netcdf)
weft_link_library(weft_netcdf hdf5)
target_link_libraries(weft_netcdf PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(weft_netcdf PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)

# The headers of a parallel HDF5 include mpi.h.
file(GLOB configuration ${WEFT_hdf5_INCLUDE_DIR}/H5pubconf*.h)
list(GET configuration 0 configuration)
file(STRINGS ${configuration} is_parallel REGEX "^#define H5_HAVE_PARALLEL 1")
if(is_parallel)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  target_link_libraries(weft_netcdf PRIVATE MPI::MPI_CXX)
endif()
