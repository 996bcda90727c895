weft_test(array weft_e2e weft_gpu weft_python)
file(GLOB numpy_sources CONFIGURE_DEPENDS numpy/*.cpp)
target_sources(array_tests PRIVATE cuda/layouts.cpp ${numpy_sources})

if(WEFT_HAS_CUDA)
  target_sources(array_tests PRIVATE cuda/nvrtc_test.cpp cuda/worker_test.cpp ${PROJECT_BINARY_DIR}/array/device_headers.cpp)
  target_compile_definitions(
    array_tests
    PRIVATE WITH_FAKE_GPUS="${PROJECT_SOURCE_DIR}/tests/with-fake-gpus" FAKE_LIBRARIES="${PROJECT_BINARY_DIR}/fake-gpus"
            WEFT_COMMAND="$<TARGET_FILE:weft_cli>" GPU_ARRAYS="$<TARGET_FILE:weft_gpu_arrays>"
            ARCS_BY_HAND="${PROJECT_SOURCE_DIR}/bench/gpu/arcs_by_hand.cu" NVCC="${CUDAToolkit_NVCC_EXECUTABLE}"
            HOST_COMPILER="${WEFT_NVCC_HOST_COMPILER}" CUDA_TOOLS="$<$<BOOL:${WEFT_TEST_TOOLS}>:${WEFT_TEST_TOOLS}-cuda>")
  add_dependencies(array_tests fake_gpus weft_gpu_arrays)

  set(on_fakes ${PROJECT_SOURCE_DIR}/tests/with-fake-gpus --count 2 --memory 256 --)
  add_test(NAME "array: the cases for a real GPU pass on fake GPUs"
           COMMAND ${CMAKE_COMMAND} -E env WEFT_NVRTC=off ${on_fakes} $<TARGET_FILE:array_tests>
                   [gpu]$<$<BOOL:${WEFT_TEST_TOOLS}>:,[gpu-numpy]>)
  add_test(NAME "array: the example runs on fake GPUs" COMMAND ${on_fakes} $<TARGET_FILE:array_job> 300)
  set_tests_properties(
    "array: the cases for a real GPU pass on fake GPUs" "array: the example runs on fake GPUs"
    PROPERTIES LABELS array TIMEOUT 120 FAIL_REGULAR_EXPRESSION "Skipped;no twin;the interpreter"
               ENVIRONMENT WEFT_FAKE_GPUS_LIBRARIES=${PROJECT_BINARY_DIR}/fake-gpus)
endif()
