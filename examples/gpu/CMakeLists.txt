add_executable(arc_sum arc_sum.cpp)
weft_cuda_source(arc_sum arc_kernels.cu)

# The same program with the static CUDA runtime, which is nvcc's default.
add_executable(arc_sum_static arc_sum.cpp)
set_target_properties(arc_sum_static PROPERTIES CUDA_RUNTIME_LIBRARY Static)
weft_cuda_source(arc_sum_static arc_kernels.cu)

add_executable(mixed_jobs mixed_jobs.cpp)
weft_cuda_source(mixed_jobs arc_kernels.cu)
add_dependencies(mixed_jobs weft_cli)
