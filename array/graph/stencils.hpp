#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// If `node` shifts the result of a stencil, as the next step of a loop does, marks that result as materialized once
/// fusing it would repeat too much work. The loop then stores whole steps, and never a partial sum or a single view.
void materialize_shifted_stencil(const Node& node);

}  // namespace weft::detail::arrays
