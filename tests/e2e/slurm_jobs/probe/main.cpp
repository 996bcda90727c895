// Prints one line about how this process was launched: launcher, rank, size, local rank, ranks on the node, run key,
// CPUs, MiB and seconds left.

#include <fmt/core.h>

#include <array>
#include <exception>

#include "common/os/allocation.hpp"
#include "common/os/launch_detection.hpp"
#include "launch/slurm/deadline.hpp"
#include "launch/slurm/login_shell.hpp"

int main(int argc, char** argv) try {
  using namespace weft::detail;
  const slurm::LaunchInfo launch_info = slurm::detect_launch();
  if (launch_info.place == slurm::Place::login_shell) {
    fmt::print("{}\n", slurm::login_shell_refusal(launch_info, {argv, argv + argc}));
    return 0;
  }
  undo_default_mpirun_pinning(launch_info);
  const Allocation allocation = detect_allocation(launch_info);
  const std::optional<Time> deadline = slurm::job_deadline(slurm::detect_job_id(), current_environment());
  constexpr std::array names{"direct", "srun", "mpirun", "mpirun"};
  fmt::print("{} {} {} {} {} {} {} {} {:.0f}\n", names.at(static_cast<std::size_t>(launch_info.launcher)),
             launch_info.rank, launch_info.size, launch_info.local_rank, launch_info.ranks_on_node, launch_info.run_key,
             allocation.cpus, allocation.memory_bytes >> 20, deadline ? to_seconds(*deadline - Clock::now()) : -1);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
