#pragma once

#include "array/execution/cuda/compiled_kernel.hpp"

namespace weft::detail::arrays::cuda {

/// Runs a new kernel and the interpreter on a small synthetic input, and describes how their results differ. Returns an
/// empty string if they agree. The input and the constants do not depend on the user's data. The input exercises the
/// kernel's unrolled loop, its remainder loop, and its reductions across warps and blocks.
[[nodiscard]] std::string check_against_interpreter(const FusedProgram& program, Reduction reduction,
                                                    const KernelVariant& variant, const KernelModule& code);

}  // namespace weft::detail::arrays::cuda
