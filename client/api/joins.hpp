#pragma once

#include "client/functions/registry.hpp"

namespace weft::detail::client {

/// The function of a join. It has a name for messages and the dashboard, but no code: the scheduler completes joins.
[[nodiscard]] const Function& join_function(FunctionId id);

}  // namespace weft::detail::client
