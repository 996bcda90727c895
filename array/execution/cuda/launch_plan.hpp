#pragma once

#include "array/execution/cuda/kernel_variant.hpp"

namespace weft::detail::arrays::cuda {

/// How a kernel is launched for one shape. The plan does not depend on the GPU, so a reduction adds its elements in the
/// same order on every GPU.
struct LaunchPlan {
  Geometry geometry{};
  std::int64_t blocks = 1;
  std::int64_t state_count = 1;  ///< The number of elements in a reduction's result.
  std::int64_t copies = 1;       ///< The number of partial states that the kernel writes for each of those elements.
};

/// Plans the launch for `shape`, whose axes are in the variant's order.
[[nodiscard]] LaunchPlan plan_launch(const KernelVariant& variant, const Shape& shape);

/// The value of `MergeArguments::state_bits` for merging this many copies.
[[nodiscard]] int merge_state_bits(std::int64_t copies);

}  // namespace weft::detail::arrays::cuda
