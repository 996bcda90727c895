#pragma once

#include <weft/client.hpp>

namespace weft::detail::launch {

/// If the scheduler has a checkpoint, sends it the argument and result types of this program's functions. Throws Error
/// if the checkpoint has results that were saved with other types, since equal bytes would then mean something else.
void check_result_layouts(const Client& client);

}  // namespace weft::detail::launch
