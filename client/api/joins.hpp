#pragma once

#include "client/functions/registry.hpp"

namespace weft::detail {

/// The functions of joins have names, for people, and no code.
[[nodiscard]] const Function& join_function(FunctionId id);

}  // namespace weft::detail
