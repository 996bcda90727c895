#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/slurm/whereabouts.hpp"

namespace weft::detail::slurm {

/// What started this process as one of its ranks.
enum class Launcher {
  none,
  srun,
  open_mpi,
  hydra,  ///< The mpirun of MPICH and Intel MPI.
};

/// Where this process runs, and its position among the ranks that were started with it.
struct LaunchInfo : Whereabouts {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int ranks_on_node = 1;
  /// Identifies the launch: equal on all of its ranks, and different in other jobs, steps, mpiruns and requeues. The
  /// key has only letters, digits and "-._", and is not secret. Empty without a job or a launcher.
  std::string run_key{};

  [[nodiscard]] bool is_multi_rank() const { return size > 1; }
  [[nodiscard]] bool is_under_mpirun() const { return launcher == Launcher::open_mpi || launcher == Launcher::hydra; }
};

/// Throws Error if the variables of this process's launcher contradict each other.
[[nodiscard]] LaunchInfo deduce_launch(const Evidence& evidence);

/// Whether Open MPI pinned this rank to CPUs of its own choosing, because the user chose none.
[[nodiscard]] bool has_default_mpirun_binding(const LaunchInfo& launch_info);

/// The rank that these variables of another process give under `launcher`.
[[nodiscard]] std::optional<int> rank_in(const Variables& variables, Launcher launcher);

/// The first task of a step on one node.
struct TaskLocation {
  std::string job;  ///< In a heterogeneous job, the component's own id.
  std::string step;
  std::string node;
  std::vector<std::string> srun_options{};  ///< The options that make srun start a step in that job or component.
};

/// Where srun started rank 0, if that is certain.
[[nodiscard]] std::optional<TaskLocation> locate_rank_zero(const LaunchInfo& launch_info);

}  // namespace weft::detail::slurm
