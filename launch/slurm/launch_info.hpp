#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail::slurm {

/// What started this process.
enum class Launcher {
  none,         ///< Outside Slurm, and not a rank of mpirun.
  direct,       ///< A batch script or an interactive shell, on a node of a job.
  login_shell,  ///< salloc's shell on the login node, where the job owns nothing.
  srun,
  mpirun,  ///< Inside or outside a Slurm job.
};

/// How this process was started, and its place among the ranks that were started with it.
struct LaunchInfo {
  Launcher launcher = Launcher::none;
  std::string job_id;  ///< Empty outside Slurm.
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int ranks_on_node = 1;
  /// Identifies the launch: equal on all of its ranks, and different in other jobs, steps, mpiruns and requeues. The
  /// key has only letters, digits and "-._", and is not secret. Empty for `Launcher::none`.
  std::string run_key;

  [[nodiscard]] bool is_multi_rank() const { return size > 1; }
};

/// The facts about a process that its environment does not give.
struct ProcessInfo {
  pid_t pid = 0;
  bool has_terminal = false;
};

/// Reads the environment, and runs no command. Throws Error if a launcher's variables contradict each other.
[[nodiscard]] LaunchInfo detect_launch();
[[nodiscard]] LaunchInfo detect_launch(const Environment& environment, ProcessInfo process = {});

/// The message for a program that was started in a `Launcher::login_shell`, with the srun line to use instead.
[[nodiscard]] std::string login_shell_refusal(const std::vector<std::string>& arguments,
                                              const Environment& environment = current_environment());

}  // namespace weft::detail::slurm
