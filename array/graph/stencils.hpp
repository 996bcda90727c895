#pragma once

#include "array/graph/node.hpp"

namespace weft::detail::arrays {

/// If `node` combines the result of a stencil with a shift of that result, as the next step of a loop does, marks that
/// result as materialized once fusing it would repeat too much work. The loop then stores whole steps, and never a
/// partial sum or a single view. A slice alone repeats nothing, and so changes nothing.
void materialize_iterated_stencils(const Node& node);

}  // namespace weft::detail::arrays
