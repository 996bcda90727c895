# Sets WEFT_HAS_CUDA. Without a toolkit weft still builds, and reports at run time why it cannot use a GPU.
option(WEFT_CUDA "Support GPUs if a CUDA toolkit, 12 or later, is found" ON)
set(WEFT_NVCC_HOST_COMPILER ${CMAKE_CXX_COMPILER} CACHE FILEPATH "The C++ compiler for nvcc, which refuses very new ones")

set(WEFT_HAS_CUDA OFF)
if(WEFT_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(WEFT_HAS_CUDA ON)
  endif()
endif()

if(WEFT_HAS_CUDA)
  message(STATUS "GPU support: CUDA ${CUDAToolkit_VERSION}")
elseif(WEFT_CUDA)
  message(STATUS "GPU support: none, as no nvcc 12 or later was found. Put one in PATH or set CUDAToolkit_ROOT.")
else()
  message(STATUS "GPU support: none, as WEFT_CUDA is off.")
endif()

# weft_cuda_source(TARGET FILE) compiles a .cu file into a program that links weft::cuda. Enabling CMake's CUDA language
# for a few files would slow every configuration down.
function(weft_cuda_source target file)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}-${file}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -c -std=c++20 -O2 -arch=all-major -ccbin ${WEFT_NVCC_HOST_COMPILER}
            -Wno-deprecated-gpu-targets $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror=all-warnings> -Xcompiler=-fPIC
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
            -MD -MF ${object}.d -o ${object} ${CMAKE_CURRENT_SOURCE_DIR}/${file}
    DEPENDS ${file}
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE ${object})
  target_link_libraries(${target} PRIVATE weft::cuda)
endfunction()

# weft_cuda_image(TARGET FILE EMBEDDING_SOURCE) compiles a .cu file to a fatbin, which the driver loads at run time, so
# that nothing links CUDA. EMBEDDING_SOURCE gets the fatbin's path as the macro WEFT_FATBIN. Fused multiply-add is off,
# so that the device's arithmetic gives the same results as the host's.
function(weft_cuda_image target file embedding_source)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${target}.fatbin)
  add_custom_command(
    OUTPUT ${fatbin}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --fatbin -std=c++17 -arch=all-major -ccbin ${WEFT_NVCC_HOST_COMPILER}
            --fmad=false -Wno-deprecated-gpu-targets $<$<BOOL:${WEFT_WARNINGS_AS_ERRORS}>:-Werror=all-warnings>
            "-I$<JOIN:$<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
            -MD -MF ${fatbin}.d -o ${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/${file}
    DEPENDS ${file}
    DEPFILE ${fatbin}.d
    COMMENT "Compiling ${file} for GPUs"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(${target} PRIVATE ${fatbin})
  set_source_files_properties(${embedding_source} PROPERTIES COMPILE_DEFINITIONS WEFT_FATBIN="${fatbin}"
                                                             OBJECT_DEPENDS ${fatbin})
endfunction()
