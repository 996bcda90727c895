#pragma once

#include "cli/run/line_checkpoint.hpp"

namespace weft::detail::cli {

/// Lists on standard output what a run of the file would do. `checkpoint` may be null. Throws Error.
void list_commands(CommandFile& file, LineCheckpoint* checkpoint);

}  // namespace weft::detail::cli
