#pragma once

#include "common/os/process.hpp"

namespace weft::detail::external {

/// Without what would make a program take itself for a worker, a client of this cluster, or a rank of this launch.
/// What describes the job as a whole stays, since scratch folders and site tools go by it.
[[nodiscard]] Environment without_rank_variables(Environment environment);

}  // namespace weft::detail::external
