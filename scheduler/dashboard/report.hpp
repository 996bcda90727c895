#pragma once

#include <string>

#include "scheduler/dashboard/dashboard.hpp"

namespace weft::detail::dashboard {

/// Throws Error if a report could not be written there, which is better learnt before a run than after it.
void check_report_path(const std::string& path);

/// Writes the page as one file that needs no server. It holds no key. Throws Error.
void write_report(const std::string& path, Json status, const History& history);

}  // namespace weft::detail::dashboard
