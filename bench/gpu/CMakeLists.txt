add_executable(weft_gpu_bench main.cpp)
weft_cuda_source(weft_gpu_bench empty_kernel.cu)

add_executable(weft_gpu_arrays arrays.cpp)
target_link_libraries(weft_gpu_arrays PRIVATE weft::weft)
