#pragma once

#include "array/cuda/variant.hpp"

/// Writes the CUDA source of a program. That holds only the arithmetic of one element and the variant's constants: the
/// loops are the templates in array/cuda/device/.
namespace weft::detail::arrays::cuda {

inline constexpr const char* main_kernel_name = "weft_array_kernel";
/// Only a reduction has it.
inline constexpr const char* merge_kernel_name = "weft_array_merge_states";

[[nodiscard]] std::string generate_source(const Program& program, Fold fold, const Variant& variant);

/// The `constants` of the kernel's Arguments: the program's numbers and the keys of its random leaves.
[[nodiscard]] std::vector<std::uint64_t> constants_of(const Program& program);

}  // namespace weft::detail::arrays::cuda
