#pragma once

#include <string>

#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// Renders the status in Prometheus' text format. The strings in `status` must be valid UTF-8.
[[nodiscard]] std::string render_metrics(const Json& status);

}  // namespace weft::detail::dashboard
