#pragma once

namespace weft::detail::gpu {

/// Returns the fatbin of health/health_kernels.cu, or null in a build without CUDA.
[[nodiscard]] const void* kernel_image();

/// Returns the major version of the CUDA toolkit that built weft, or zero in a build without CUDA.
[[nodiscard]] int toolkit_major();

}  // namespace weft::detail::gpu
