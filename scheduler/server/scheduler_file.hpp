#pragma once

#include <string>

#include "common/protocol/connection_info.hpp"

namespace weft::detail::scheduler {

/// Writes the scheduler file. Throws Error if the file belongs to a scheduler that is still running, unless this
/// scheduler is part of a launch of several ranks (`connection_info.run` is set). Such ranks find the scheduler through
/// a per-launch file, so that several launches can share a job or a folder.
void publish_connection_info(const std::string& path, const ConnectionInfo& connection_info);

/// Removes the files that `publish_connection_info` wrote. If `ranks_missing`, the per-launch file stays: a late rank
/// that finds the file but a closed port knows that the run is over.
void remove_scheduler_file(const std::string& path, const ConnectionInfo& connection_info, bool ranks_missing);

}  // namespace weft::detail::scheduler
