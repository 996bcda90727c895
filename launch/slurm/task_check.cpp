#include "launch/slurm/task_check.hpp"

#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "launch/slurm/environment.hpp"

namespace weft::detail::slurm {

bool task_has_ended(const TaskLocation& task) {
  Command srun{"srun",
               {"srun", "--nodelist=" + task.node, "--nodes=1", "--ntasks=1", "--overlap", "--mem=0", "--gres=none",
                "--mpi=none", "--immediate=3", "--chdir=/", "--job-name=weft-check", "scontrol", "listpids", task.job},
               without_job_variables(current_environment())};
  srun.arguments.insert(srun.arguments.begin() + 1, task.srun_options.begin(), task.srun_options.end());
  try {
    const CommandOutput listing = run_captured(srun, std::chrono::seconds{10});
    log::debug("the tasks on {} are:\n{}{}", task.node, listing.output, listing.errors);
    return listing.succeeded() && listing_lacks_first_task(listing.output, task.step);
  } catch (const Error& error) {
    log::debug("cannot list the tasks on {}: {}", task.node, error.what());
    return false;
  }
}

bool listing_lacks_first_task(std::string_view listing, std::string_view step) {
  // The step that printed the listing is in it too. A listing without any task therefore proves nothing.
  bool has_any_task = false;
  for (const std::string& line : split(listing, '\n')) {
    const std::vector<std::string> columns = split(line, ' ');  // PID JOBID STEPID LOCALID GLOBALID
    if (columns.size() != 5 || !whole_integer<int>(columns[0]) || columns[3] != "0") continue;
    if (columns[2].substr(0, columns[2].find('+')) == step) return false;
    has_any_task = true;
  }
  return has_any_task;
}

}  // namespace weft::detail::slurm
