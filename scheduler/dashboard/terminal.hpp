#pragma once

#include <string>

#include "scheduler/dashboard/json.hpp"

/// The status as text. Control characters in users' text are escaped, so it cannot steer the terminal.
namespace weft::detail::dashboard {

/// For `weft status`.
[[nodiscard]] std::string render_status(const Json& status);

/// For `weft explain`: the waiting tasks by reason, with what they need beside what the workers have.
[[nodiscard]] std::string render_explanation(const Json& status);

/// For `weft dashboard` and the scheduler's log.
[[nodiscard]] std::string render_directions(const std::string& ssh_command, const std::string& link);

}  // namespace weft::detail::dashboard
