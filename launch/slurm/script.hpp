#pragma once

#include <string>

#include "launch/slurm/request.hpp"

namespace weft::detail::slurm {

/// The lines of the batch script that come before its first command: the shebang and the directives.
[[nodiscard]] std::string script_header(const JobRequest& request);

/// The batch script for one job. Throws Error if the request makes no sense or has no worker command.
[[nodiscard]] std::string job_script(const JobRequest& request);

}  // namespace weft::detail::slurm
