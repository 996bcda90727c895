#pragma once

#include "array/execution/common/chunk_spec.hpp"

namespace weft::detail::arrays {

/// Gives each leaf that is made of several files the locator of just those that its segments lie in.
[[nodiscard]] ChunkSpec with_needed_files(ChunkSpec spec);

}  // namespace weft::detail::arrays
