#pragma once

#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// Lists what in the status needs the user's attention, errors first. Each entry has a `level` ("error" or "warning")
/// and a `text`. The length of the list does not grow with the cluster.
[[nodiscard]] Json find_problems(const Json& status);

}  // namespace weft::detail::dashboard
