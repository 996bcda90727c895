weft_library(array)
target_link_libraries(weft_array PUBLIC weft_client PRIVATE weft_worker nlohmann_json::nlohmann_json hwy::hwy ${CMAKE_DL_LIBS})
# libhwy is slow to load, and only the assertions of a debug build call it, so it is linked only if needed.
target_link_options(weft_array INTERFACE LINKER:--as-needed)

# Contracting a * b + c into one instruction would make results depend on the instruction set.
target_compile_options(weft_array PRIVATE -ffp-contract=off)
set(vector_options -fno-math-errno -fno-trapping-math)
if(NOT WEFT_SANITIZE)
  list(APPEND vector_options -O3)
endif()
set_source_files_properties(execution/matmul/loops.cpp PROPERTIES COMPILE_OPTIONS "${vector_options}")
# Each Highway target costs seconds to compile, so only the common ones are built.
set_source_files_properties(
  execution/cpu/arithmetic.cpp execution/cpu/reduction.cpp execution/cpu/math_functions.cpp execution/cpu/random.cpp
  PROPERTIES COMPILE_OPTIONS "${vector_options}"
             COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR)")
# These two files have long chains of dependent instructions, which GCC by default lengthens and does not interleave.
set_property(SOURCE execution/cpu/math_functions.cpp execution/cpu/random.cpp APPEND PROPERTY COMPILE_OPTIONS
             "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure;-fno-tree-reassoc>")

if(WEFT_HAS_CUDA)
  weft_cuda_image(weft_array execution/cuda/interpreter_kernels.cu execution/cuda/interpreter_image.cpp)
endif()

# NVRTC gets the headers of generated kernels from memory, under the names by which they are included.
set(device_headers "")
macro(embed_header name path)
  file(READ ${path} text)
  string(APPEND device_headers "{\"${name}\", R\"weft(${text})weft\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endmacro()
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} execution/cuda/device/* math/*)
foreach(header ${headers})
  embed_header(array/${header} ${header})
endforeach()
foreach(header cmath cstdint cstring type_traits)
  embed_header(${header} execution/cuda/device/standard_library.cuh)
endforeach()
embed_header(weft/array/dtype.hpp ${PROJECT_SOURCE_DIR}/include/weft/array/dtype.hpp)
configure_file(execution/cuda/device_headers.cpp.in device_headers.cpp @ONLY)
target_sources(weft_array PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/device_headers.cpp)

add_subdirectory(io)
