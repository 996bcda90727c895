#pragma once

#include "array/cuda/variant.hpp"

namespace weft::detail::arrays::cuda {

/// The launch of a kernel for one shape. It depends on nothing else, not even on the GPU, so neither does the order in
/// which a reduction adds its elements.
struct LaunchPlan {
  Geometry geometry{};
  std::int64_t blocks = 1;
  std::int64_t state_count = 1;  ///< The elements of a reduction's result.
  std::int64_t copies = 1;       ///< The partial states that the kernel leaves for each of them.
};

/// `shape` has its axes in the variant's order.
[[nodiscard]] LaunchPlan plan_launch(const Variant& variant, const Shape& shape);

/// The `state_bits` with which to merge that many copies.
[[nodiscard]] int merge_state_bits(std::int64_t copies);

}  // namespace weft::detail::arrays::cuda
