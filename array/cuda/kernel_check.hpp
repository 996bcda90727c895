#pragma once

#include "array/cuda/compiled_kernel.hpp"

namespace weft::detail::arrays::cuda {

/// Runs a new kernel and the interpreter on a small made-up input, and says how their results differ. Empty if they
/// agree. The input and the constants are the same whatever chunk comes first. The input takes the kernel through its
/// unrolled loop, its remainder, and its reductions across warps and blocks.
[[nodiscard]] std::string check_against_interpreter(const Program& program, Fold fold, const Variant& variant,
                                                    const KernelModule& code);

}  // namespace weft::detail::arrays::cuda
