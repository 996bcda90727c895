#pragma once

#include <cuda_runtime_api.h>

#include "worker/gpu/health/test_pattern.hpp"

void launch_fill(std::uint32_t* words, weft::detail::gpu::Pattern pattern, unsigned block_threads, cudaStream_t stream);
void launch_illegal_address(cudaStream_t stream);
