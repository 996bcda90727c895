# Adds the file formats to weft_array, or else functions that throw; see cmake/array-formats.cmake.
if(NOT WEFT_ARRAY_FORMATS)
  target_sources(weft_array PRIVATE disabled.cpp)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/disabled.cpp)
target_sources(weft_array PRIVATE ${sources})
foreach(library blosc bz2 isal lz4 lzma z zstd)
  weft_link_library(weft_array ${library})
endforeach()
