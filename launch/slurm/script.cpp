#include "launch/slurm/script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weft/error.hpp>

#include "common/os/shell.hpp"
#include "launch/slurm/directives.hpp"
#include "launch/slurm/job_shape.hpp"
#include "launch/slurm/prologue.hpp"

namespace weft::detail::slurm {
namespace {

// srun reads the variables that are unset here as options, and would then give the step only one task's share of each
// node. Its options override a site's KillOnBadExit and WaitTime, which would end all nodes' workers with the first.
// srun answers SIGTERM by killing its tasks, so the shell stays, and has scancel pass that signal on.
constexpr std::string_view start_on_every_node =
    R"sh(# Start the workers on every node. Those of one node go on when another is lost.
unset SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_GPUS_PER_TASK SLURM_CLUSTERS
command -v srun >/dev/null || PATH=$PATH:${{weft_srun%/*}}
trap 'scancel --signal=TERM "$SLURM_JOB_ID" 2>/dev/null || :' TERM
srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --overlap --cpu-bind=none \
  --no-kill --kill-on-bad-exit=0 --wait=0 --mpi=none --export=ALL{} \
  {} &
while :; do
  wait $! && exit || weft_status=$?
  kill -0 $! 2>/dev/null || exit "$weft_status"
done
)sh";

}  // namespace

std::string script_header(const JobRequest& request) {
  std::string header = request.shebang + "\n";
  for (const std::string& line : directives_for(request).lines) header += fmt::format("#SBATCH {}\n", line);
  return header + "\n";
}

std::string job_script(const JobRequest& request) {
  const JobShape shape = job_shape(request);
  if (request.worker_command.empty()) throw Error{"the job has no worker command to run. Give it one."};

  const Directives directives = directives_for(request);
  std::string script = script_header(request);
  // Where Slurm is itself a module, `module purge` in the prologue takes srun off the PATH.
  if (directives.allows_several_nodes()) script += "weft_srun=$(command -v srun)\n";
  script += prologue_script(request, static_cast<std::size_t>(std::ranges::count(script, '\n')) + 1) + "\n";
  const std::string workers = shell_line(request.worker_command);
  // Without exec, a signal for the batch script would end the shell and never reach the workers.
  if (!directives.allows_several_nodes()) return script + fmt::format("exec {}\n", workers);
  // The step has only one task on a node, and would inherit the job's GPUs and CPUs for one task.
  const std::string share = directives.find("gpus-per-task") ? fmt::format(" --gpus-per-node={} --cpus-per-task={}",
                                                                           shape.gpus, shape.slots_per_node())
                                                             : "";
  return script + fmt::format(start_on_every_node, share, workers);
}

}  // namespace weft::detail::slurm
