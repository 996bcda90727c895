#pragma once

#include <string>

#include "scheduler/dashboard/json/json.hpp"

/// Renders the status for a terminal. Control characters in users' text are escaped, so they cannot control the
/// terminal.
namespace weft::detail::dashboard {

/// The output of `weft status`.
[[nodiscard]] std::string render_status(const Json& status);

/// The output of `weft explain`: the waiting tasks by reason, with what they need beside what the workers have.
[[nodiscard]] std::string render_explanation(const Json& status);

/// The instructions for opening the dashboard, which `weft dashboard` prints and the scheduler logs.
[[nodiscard]] std::string render_directions(const std::string& ssh_command, const std::string& link);

}  // namespace weft::detail::dashboard
