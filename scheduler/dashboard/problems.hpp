#pragma once

#include "scheduler/dashboard/json.hpp"

namespace weft::detail::dashboard {

/// What in the status calls for the user's attention: a list of `level` ("error" or "warning") and `text`, errors
/// first. Its length does not grow with the cluster.
[[nodiscard]] Json find_problems(const Json& status);

}  // namespace weft::detail::dashboard
