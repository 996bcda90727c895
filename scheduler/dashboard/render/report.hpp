#pragma once

#include <cstddef>
#include <string>

#include "scheduler/dashboard/history/history.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {

struct SavedRunLimits {
  std::size_t lanes;
  std::size_t log_bytes;  ///< Of all workers together. The newest lines are kept.
};

/// Returns all that the page needs to show a run without its scheduler. It does not contain the view key.
[[nodiscard]] Json saved_run(Json status, const History& history, const SavedRunLimits& limits);

/// Throws Error if a report could not be written to `path`, so that a wrong path fails before the run and not after it.
void check_report_path(const std::string& path);

/// Writes the page as one file that needs no server and does not contain the view key. Throws Error.
void write_report(const std::string& path, Json status, const History& history);

/// Adds to a report that its program has exited with this status. A failure is ignored.
void add_exit_status(const std::string& path, int status);

}  // namespace weft::detail::dashboard
