# The libraries behind tests/with-fake-gpus, which also builds this folder alone. They are compiled against the
# toolkit's own headers, so their signatures and numbers are NVIDIA's and not a second copy of ours.
cmake_minimum_required(VERSION 3.24)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(weft_fake_gpus LANGUAGES CXX)
  find_package(CUDAToolkit 12 REQUIRED)
  find_package(Threads REQUIRED)
elseif(NOT WEFT_HAS_CUDA)
  return()
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET default)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fake-gpus)
# The libraries are preloaded into shells too, where a sanitizer's runtime cannot follow.
add_compile_options(-O1 -fno-sanitize=all)
add_link_options(-fno-sanitize=all)
include_directories(../../.. ../../../include)
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})

add_library(fake_gpus_core SHARED node.cpp engine.cpp memory.cpp kernels.cpp host_module.cpp thread_block.cpp)
target_compile_options(fake_gpus_core PRIVATE -ffp-contract=off)
target_link_libraries(fake_gpus_core PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# The checked longjmp refuses to go from one stack to another.
set_source_files_properties(thread_block.cpp PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)

function(fake_library name version source)
  add_library(fake_${name} SHARED ${source})
  target_link_libraries(fake_${name} PRIVATE fake_gpus_core)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endfunction()
fake_library(cuda 1 driver.cpp)
fake_library(nvidia-ml 1 nvml.cpp)
fake_library(cudart ${CUDAToolkit_VERSION_MAJOR} runtime.cpp)
target_link_libraries(fake_cudart PRIVATE fake_cuda)
fake_library(cublas ${CUDAToolkit_VERSION_MAJOR} cublas.cpp)
fake_library(nvrtc ${CUDAToolkit_VERSION_MAJOR} nvrtc.cpp)
target_compile_definitions(fake_nvrtc PRIVATE HOST_COMPILER="${CMAKE_CXX_COMPILER}" FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                                              CORE_LIBRARY="$<TARGET_FILE:fake_gpus_core>")
# weft keys its cache of kernels by this library's file, so that must change with what the kernels are compiled against.
set_source_files_properties(nvrtc.cpp PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/cuda_on_host.h)

# Like the real static runtime, this gives each program or library that links it a last error of its own.
add_library(fake_cudart_static STATIC runtime.cpp)
set_target_properties(fake_cudart_static PROPERTIES OUTPUT_NAME cudart_static POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                                    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/static)

# Programs linked with the real runtime ask for its symbols under this version.
file(CONFIGURE OUTPUT cudart.map CONTENT "libcudart.so.${CUDAToolkit_VERSION_MAJOR} { global: cuda*; __cuda*; };\n")
target_link_options(fake_cudart PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/cudart.map)

add_custom_target(fake_gpus ALL COMMAND ${CMAKE_COMMAND} -E touch ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/built)
add_dependencies(fake_gpus fake_cuda fake_nvidia-ml fake_cudart fake_cudart_static fake_cublas fake_nvrtc)
