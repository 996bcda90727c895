#pragma once

#include <filesystem>
#include <string>

#include "launch/slurm/directives.hpp"
#include "launch/slurm/queue.hpp"

namespace weft::detail::slurm {

/// Makes the folders of the job's log files. Before 23.02, Slurm fails a job without any message if a folder is
/// missing. Throws Error.
void make_log_folders(const Directives& directives);

/// The file that gets the job's standard error.
[[nodiscard]] std::filesystem::path log_path(const Directives& directives, const QueueEntry& job);

/// Text for the user: the log's path and last lines, or why the log may be missing.
[[nodiscard]] std::string describe_log(const std::filesystem::path& path);

}  // namespace weft::detail::slurm
