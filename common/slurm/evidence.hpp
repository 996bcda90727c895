#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/slurm/variables.hpp"

/// This folder works out where a process runs and what it owns there. It does no I/O: `common/os/launch_detection.hpp`
/// collects the evidence.
namespace weft::detail::slurm {

struct Process {
  pid_t pid = 0;
  pid_t group = 0;
  bool has_terminal = false;
  std::string command{};  ///< The arguments, joined by spaces.

  /// The program's name, without its folder.
  [[nodiscard]] std::string name() const;
};

/// What a process can see of how it was started. Variables are passed on to every descendant, and by sbatch even to
/// other jobs, so they are checked against the rest.
struct Evidence {
  Variables variables{};
  std::string host{};
  /// This process, its parent, and so on. A container, or /proc's `hidepid` option, cuts the list short.
  std::vector<Process> lineage{};
  std::string cgroups{};     ///< The text of /proc/self/cgroup.
  std::string job_record{};  ///< The output of `scontrol --details show job`, if that was asked.
};

/// The job step that a process runs in.
struct EnclosingStep {
  std::string job{};              ///< In a heterogeneous job, the component's own id. Empty if the evidence omits it.
  std::string name{};             ///< A number, "batch", "interactive" or "extern".
  bool is_heterogeneous = false;  ///< Whether it is one part of a step that srun split within an ordinary job.
};

/// What started a process, by its ancestors and its cgroup alone.
struct Origin {
  std::optional<EnclosingStep> step{};
  bool under_salloc = false;  ///< salloc is a nearer ancestor than any step's daemon.
  /// The nearest mpirun or daemon of mpirun, unless salloc or a step's daemon is nearer.
  std::optional<Process> mpi_daemon{};
  /// The lineage reaches salloc or a step's daemon, so an MPI daemon would have been seen.
  bool is_complete = false;
};

[[nodiscard]] Origin find_origin(const Evidence& evidence);

}  // namespace weft::detail::slurm
