#pragma once

#include <filesystem>
#include <string>

#include "launch/slurm/directives.hpp"
#include "launch/slurm/queue.hpp"

namespace weft::detail::slurm {

/// Makes the folders of the job's log files. Before 23.02, Slurm fails a job without a word if one is missing.
/// Throws Error.
void make_log_folders(const Directives& directives);

/// Where the job's standard error goes.
[[nodiscard]] std::filesystem::path log_path(const Directives& directives, const QueueEntry& job);

/// The path and last lines of a log, or why a job may have none.
[[nodiscard]] std::string describe_log(const std::filesystem::path& path);

}  // namespace weft::detail::slurm
