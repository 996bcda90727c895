#pragma once

#include <string>

#include "scheduler/status/run_ending.hpp"

/// Finds out how the process that holds a scheduler is ending, for the last status and the report.
namespace weft::detail::launch {

/// For a program that closes its cluster and goes on, if only to return from `main`.
[[nodiscard]] scheduler::RunEnding ending_by_close();
/// For a program that has called `exit` while its cluster runs.
[[nodiscard]] scheduler::RunEnding ending_by_exit(int status);
/// For a client that `weft slurm` has waited for.
[[nodiscard]] scheduler::RunEnding ending_by_client(int wait_status);
/// `subject` names this process, as in "its program". After a SIGTERM in a Slurm job, this asks Slurm whether the time
/// limit sent it, for up to half a second.
[[nodiscard]] scheduler::RunEnding ending_by_signal(int signal, const std::string& subject);

/// Lets `ending_by_signal` name the uncaught exception behind a SIGABRT. The present terminate handler still runs.
void watch_for_uncaught_exceptions();

/// A program's exit status is known only after its cluster has closed. If it is not zero, this adds it to the report
/// that has just been written, unless that file has been replaced by then. An empty path means no report.
void add_exit_status_later(const std::string& report_file);

}  // namespace weft::detail::launch
