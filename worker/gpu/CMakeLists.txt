weft_library(gpu)

weft_link_library(weft_gpu hwloc)
target_link_libraries(weft_gpu PUBLIC weft_common PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

if(WEFT_HAS_CUDA)
  weft_cuda_image(weft_gpu health/health_kernels.cu driver/kernel_image.cpp)
  set_property(SOURCE driver/kernel_image.cpp APPEND PROPERTY COMPILE_DEFINITIONS WEFT_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR})
  set_property(SOURCE driver/toolkit.cpp PROPERTY COMPILE_DEFINITIONS WEFT_CUDA_LIBRARY_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
endif()
