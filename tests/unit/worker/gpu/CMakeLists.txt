weft_test(gpu weft_gpu nlohmann_json::nlohmann_json)
target_compile_definitions(gpu_tests PRIVATE TOPOLOGIES="${CMAKE_CURRENT_SOURCE_DIR}/topologies")

if(WEFT_HAS_CUDA)
  # Built as a user would build it, against the real runtime, which with-fake-gpus must then replace.
  set(user_program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cuda_user_program)
  add_custom_command(
    OUTPUT ${user_program}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -ccbin ${WEFT_NVCC_HOST_COMPILER} -Wno-deprecated-gpu-targets
            -cudart shared -L${CUDAToolkit_LIBRARY_DIR} -Xlinker --disable-new-dtags,-rpath,${CUDAToolkit_LIBRARY_DIR}
            -I${PROJECT_SOURCE_DIR} -o ${user_program} ${CMAKE_CURRENT_SOURCE_DIR}/on_fakes/user_program.cu
    DEPENDS on_fakes/user_program.cu ${PROJECT_SOURCE_DIR}/worker/gpu/health/health_kernels.cu ${PROJECT_SOURCE_DIR}/worker/gpu/health/test_pattern.hpp
    VERBATIM)
  add_custom_target(gpu_user_program DEPENDS ${user_program})

  target_sources(gpu_tests PRIVATE on_fakes/device_test.cpp on_fakes/discovery_test.cpp on_fakes/nvrtc_test.cpp)
  target_include_directories(gpu_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(
    gpu_tests PRIVATE WITH_FAKE_GPUS="${PROJECT_SOURCE_DIR}/tests/with-fake-gpus"
                      FAKE_LIBRARIES="${PROJECT_BINARY_DIR}/fake-gpus" USER_PROGRAM="${user_program}"
                      TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
  add_dependencies(gpu_tests fake_gpus gpu_user_program)
endif()
