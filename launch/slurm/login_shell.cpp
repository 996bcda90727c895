#include "launch/slurm/login_shell.hpp"

#include <fmt/core.h>

#include "common/os/shell.hpp"

namespace weft::detail::slurm {

std::string login_shell_refusal(const LaunchInfo& launch_info, const std::vector<std::string>& arguments) {
  const Variables& variables = launch_info.variables;
  std::vector<std::string> line{"srun"};
  if (variables.amount("SLURM_JOB_NUM_NODES") > 1) line.emplace_back("--no-kill");
  // Slurm 22.05 and 23.02 do not hand the job's value on to srun.
  if (const std::uint64_t cpus = variables.amount("SLURM_CPUS_PER_TASK"); cpus > 1)
    line.push_back(fmt::format("--cpus-per-task={}", cpus));
  line.insert(line.end(), arguments.begin(), arguments.end());
  const std::string nodes = variables.text("SLURM_JOB_NODELIST");
  return fmt::format(
      "this shell belongs to Slurm job {} but runs on the login node, away from the job's CPUs and GPUs{}. Start the "
      "program there with:\n  {}",
      launch_info.job_id, nodes.empty() ? "" : " on " + nodes, shell_line(line));
}

}  // namespace weft::detail::slurm
