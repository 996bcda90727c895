#pragma once

#include <string>

#include "scheduler/dashboard/json.hpp"

namespace weft::detail::dashboard {

/// The page that asks the scheduler for its data.
[[nodiscard]] std::string live_page();

/// The same page with its data inside.
[[nodiscard]] std::string report_page(const Json& data);

}  // namespace weft::detail::dashboard
