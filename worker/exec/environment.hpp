#pragma once

#include "common/os/process.hpp"

namespace weft::detail::exec {

/// Removes the variables that would make a program take itself for a worker, a client of this cluster, or a rank of
/// this launch. Variables that describe the whole job stay, since scratch folders and site tools depend on them.
[[nodiscard]] Environment without_rank_variables(Environment environment);

}  // namespace weft::detail::exec
