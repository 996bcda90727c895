include(CMakeFindDependencyMacro)
find_dependency(Threads)
# Only weft::cuda needs the toolkit, so it is optional.
find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND AND NOT DEFINED CMAKE_CUDA_RUNTIME_LIBRARY)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared) # By default, CMake would link the static runtime beside weft::cuda's.
endif()
include(${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/weft-xgboost-targets.cmake OPTIONAL)
# The headers need C++20 under nvcc too, and CMake knows nvcc's flag for C++20 only from version 3.25.2 on.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set_property(TARGET weft::cuda PROPERTY INTERFACE_COMPILE_OPTIONS $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
else()
  set_property(TARGET weft::cuda PROPERTY INTERFACE_COMPILE_FEATURES cuda_std_20)
endif()

foreach(weft_component ${weft_FIND_COMPONENTS})
  if(TARGET weft::${weft_component})
    set(weft_${weft_component}_FOUND TRUE)
  elseif(weft_FIND_REQUIRED_${weft_component})
    set(weft_FOUND FALSE)
    set(weft_NOT_FOUND_MESSAGE "This weft comes without weft::${weft_component}.")
  endif()
endforeach()
