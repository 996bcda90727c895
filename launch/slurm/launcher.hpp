#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "common/os/process.hpp"

namespace weft::detail::slurm {

enum class Launcher {
  none,         ///< Outside Slurm, and no rank.
  bare,         ///< Started once, on a node of a job: by a batch script or an interactive shell there.
  login_shell,  ///< Under salloc, but on the login node, where the job owns nothing.
  srun,
  mpirun,  ///< Inside a job or not.
};

/// How this process was started.
struct Placement {
  Launcher launcher = Launcher::none;
  std::string job_id;  ///< Empty outside Slurm.
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int ranks_on_node = 1;
  /// Equal on all ranks of one launch, and different in other jobs, steps, mpiruns and requeues. It has only letters,
  /// digits and "-._", and is no secret. Empty for `Launcher::none`.
  std::string run_key;

  [[nodiscard]] bool one_of_several() const { return size > 1; }
};

/// What the environment does not say about a process.
struct ProcessFacts {
  pid_t pid = 0;
  bool has_terminal = false;
};

/// Runs no command. Throws Error if a launcher's variables contradict each other.
[[nodiscard]] Placement detect_placement();
[[nodiscard]] Placement detect_placement(const Environment& environment, ProcessFacts process = {});

/// Why the program with this argv does not run in a `Launcher::login_shell`, and the srun line that would run it.
[[nodiscard]] std::string login_shell_refusal(const std::vector<std::string>& arguments,
                                              const Environment& environment = current_environment());

/// When Slurm will end the job that we are in. Nothing outside a job, without a time limit, or if Slurm does not say.
/// Before Slurm 23.02 this runs squeue and blocks for up to `limit`, so call it once a node and off any hot path.
[[nodiscard]] std::optional<Time> job_deadline(const Environment& environment = current_environment(),
                                               Duration limit = std::chrono::seconds{10},
                                               const std::stop_token& stop = {});

/// How long before its end a worker with this much life starts to drain: five minutes, or a fifth of a short life.
[[nodiscard]] Duration default_drain_margin(Duration life);

}  // namespace weft::detail::slurm
