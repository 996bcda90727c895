#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "launch/slurm/directives.hpp"
#include "launch/slurm/queue.hpp"

namespace weft::detail::slurm {

/// Makes the folders of the job's log files. Before 23.02, Slurm fails a job without any message if a folder is
/// missing. Throws Error.
void make_log_folders(const Directives& directives);

/// The file that gets the job's standard error.
[[nodiscard]] std::filesystem::path log_path(const Directives& directives, const QueueEntry& job);

/// The last bytes of a file. Returns nothing if it cannot be opened.
[[nodiscard]] std::optional<std::string> read_end_of(const std::filesystem::path& path, std::size_t max_bytes);

/// The last few lines of a job's output, to be quoted in a message. Each starts with a newline and an indent.
[[nodiscard]] std::string last_lines(std::string_view output);

/// Text for the user: the log's path and last lines, or why the log may be missing.
[[nodiscard]] std::string describe_log(const std::filesystem::path& path);

}  // namespace weft::detail::slurm
