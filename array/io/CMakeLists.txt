# Adds the file formats to weft_array, or else functions that throw; see cmake/array-formats.cmake.
add_subdirectory(netcdf)
if(NOT WEFT_ARRAY_FORMATS)
  target_sources(weft_array PRIVATE disabled.cpp)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/disabled.cpp)
file(GLOB_RECURSE netcdf_sources netcdf/*.cpp)
list(REMOVE_ITEM sources ${netcdf_sources})
target_sources(weft_array PRIVATE ${sources})
foreach(library blosc bz2 isal lz4 lzma z zip zstd)
  weft_link_library(weft_array ${library})
endforeach()
if(NOT WEFT_SANITIZE)
  # Every element that is read passes through the loops of these files, which -O2 does not vectorise.
  set_source_files_properties(elements.cpp zarr/filters.cpp TARGET_DIRECTORY weft_array PROPERTIES COMPILE_OPTIONS -O3)
endif()
