#pragma once

#include <string>

#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// Returns the line with which `weft status` says how a run has ended, or nothing while the run goes on.
[[nodiscard]] std::string render_ending(const Json& status);

}  // namespace weft::detail::dashboard
