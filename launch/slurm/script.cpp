#include "launch/slurm/script.hpp"

#include <fmt/core.h>

#include <weft/error.hpp>

#include "common/os/shell.hpp"
#include "launch/slurm/directives.hpp"
#include "launch/slurm/job_shape.hpp"

namespace weft::detail::slurm {

std::string job_script(const JobRequest& request) {
  static_cast<void>(job_shape(request));
  if (request.worker_command.empty()) throw Error{"the job has no worker command to run. Give it one."};

  std::string script = "#!/usr/bin/env bash\n";
  for (const std::string& line : directives_for(request).lines) script += fmt::format("#SBATCH {}\n", line);
  // sbatch stops reading directives at the first command, so this line keeps the prologue from being read as
  // directives.
  script += "\necho \"weft: job $SLURM_JOB_ID starts on $HOSTNAME\" >&2\n";
  for (const std::string& line : request.prologue) script += line + "\n";
  // Without exec, a signal for the batch script would end the shell and never reach the workers.
  return script + fmt::format("\nexec {}\n", shell_line(request.worker_command));
}

}  // namespace weft::detail::slurm
