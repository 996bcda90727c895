#pragma once

#include "array/base/grid.hpp"
#include "array/base/segments.hpp"

namespace weft::detail::arrays {

/// What one task receives of a stored array for one view of it.
struct InputParts {
  Segments whole{};  ///< The chunks that the view reaches.
  /// What the task gets of them. Where that is less, another task slices it out on the worker that holds the chunk.
  Segments sent{};
};

/// Decides what a loop over `box` receives of an array in the chunks `grid`, for each of the loop's views of it. The
/// views of a stencil get the same part of each chunk, so that one task slices it out for all of them.
[[nodiscard]] std::vector<InputParts> choose_input_parts(const Grid& grid, DType dtype,
                                                         const std::vector<const View*>& views, const Box& box,
                                                         bool uses_gpus);

}  // namespace weft::detail::arrays
