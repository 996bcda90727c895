#pragma once

#include <string>

#include "scheduler/dashboard/json.hpp"

namespace weft::detail::dashboard {

/// The status in Prometheus' text format. Its strings must be UTF-8.
[[nodiscard]] std::string render_metrics(const Json& status);

}  // namespace weft::detail::dashboard
