if(NOT WEFT_HAS_CUDA)
  return()
endif()

weft_test(gpu_cluster weft_e2e weft_gpu nlohmann_json::nlohmann_json)
weft_cuda_source(gpu_cluster_tests kernels.cu)
add_dependencies(gpu_cluster_tests fake_gpus weft_cli arc_sum arc_sum_static array_job weft_gpu_bench weft_gpu_arrays)
target_compile_definitions(
  gpu_cluster_tests
  PRIVATE NVCC="${CUDAToolkit_NVCC_EXECUTABLE}" HOST_COMPILER="${WEFT_NVCC_HOST_COMPILER}" CMAKE="${CMAKE_COMMAND}"
          SOURCES="${PROJECT_SOURCE_DIR}" PROGRAMS="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
          WITH_FAKE_GPUS="${PROJECT_SOURCE_DIR}/tests/with-fake-gpus" FAKE_LIBRARIES="${PROJECT_BINARY_DIR}/fake-gpus")
