#pragma once

namespace weft::detail::arrays::interpreter {

/// The fatbin of interpreter_kernels.cu, or null in a build without CUDA.
[[nodiscard]] const void* image();

}  // namespace weft::detail::arrays::interpreter
