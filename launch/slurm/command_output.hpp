#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

/// Finds Slurm's answer in a command's output. Sites wrap the commands in scripts that print anything else around it:
/// numbers, tables, colours, and text without a final newline.
namespace weft::detail::slurm {

/// Removes a terminal's escape sequences, such as colours, and carriage returns.
[[nodiscard]] std::string without_escapes(std::string_view text);

/// The --format option of squeue or sinfo that prints these fields, such as "%i|%T", as one record for `records_in`.
[[nodiscard]] std::string record_format(std::string_view fields);

/// The text of each record that `record_format` asked for, and nothing else.
[[nodiscard]] std::vector<std::string> records_in(std::string_view output);

[[nodiscard]] bool is_job_id(std::string_view text);

/// Each number that follows sbatch's "Submitted batch job", the largest first.
[[nodiscard]] std::vector<std::string> announced_job_ids(std::string_view output);

/// Each number that could be a job's id, the largest first.
[[nodiscard]] std::vector<std::string> possible_job_ids(std::string_view output);

/// The lines in which `program` itself reports an error. Empty if there are none.
[[nodiscard]] std::string error_lines(std::string_view program, std::string_view output);

}  // namespace weft::detail::slurm
