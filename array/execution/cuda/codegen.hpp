#pragma once

#include "array/execution/cuda/kernel_variant.hpp"

/// Generates the CUDA source of a program. The source holds only the arithmetic of one element and the constants of the
/// variant. The loops are the templates in array/execution/cuda/device/.
namespace weft::detail::arrays::cuda {

inline constexpr const char* main_kernel_name = "weft_array_kernel";
/// Only the source of a reduction has this kernel.
inline constexpr const char* merge_kernel_name = "weft_array_merge_states";

[[nodiscard]] std::string generate_source(const FusedProgram& program, Reduction reduction,
                                          const KernelVariant& variant);

/// The `constants` of the kernel's Arguments: the program's numbers and the keys of its random leaves.
[[nodiscard]] std::vector<std::uint64_t> constants_of(const FusedProgram& program);

}  // namespace weft::detail::arrays::cuda
