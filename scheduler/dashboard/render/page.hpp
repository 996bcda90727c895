#pragma once

#include <string>

#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// The HTML of the live page, which polls the scheduler for its data.
[[nodiscard]] std::string live_page();

/// The HTML of a report: the same page with `data` embedded, so that it needs no server.
[[nodiscard]] std::string report_page(const Json& data);

}  // namespace weft::detail::dashboard
