#pragma once

#include <string>

#include "scheduler/dashboard/history/history.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

/// Throws Error if a report could not be written to `path`, so that a wrong path fails before the run and not after it.
void check_report_path(const std::string& path);

/// Writes the page as one file that needs no server and does not contain the view key. Throws Error.
void write_report(const std::string& path, Json status, const History& history);

}  // namespace weft::detail::dashboard
