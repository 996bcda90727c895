#pragma once

#include <weft/exec.hpp>

#include "common/base/time.hpp"
#include "worker/exec/output_tap.hpp"

namespace weft::detail::exec {

/// The result of a command, with the details that an error message needs.
struct Execution {
  ExecResult result;
  std::string ending;  ///< How the command failed, such as "exited with status 3". Empty if it succeeded.
  std::string end_of_errors;
  Duration duration{};         ///< How long the command ran, the last time that it was started.
  std::size_t stragglers = 0;  ///< The number of processes that the command left running, and that were killed.
};

/// Runs a command like `weft::exec`, but returns a failure instead of throwing it, whatever `options.check` says.
[[nodiscard]] Execution execute(const std::vector<std::string>& command, const ExecOptions& options,
                                const OutputTap& tap = {});

}  // namespace weft::detail::exec
