#include "worker/exec/environment.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace weft::detail::exec {

namespace {

constexpr auto prefixes = std::to_array<std::string_view>(
    {"WEFT_",
     // The variables that srun sets for each rank.
     "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_STEP", "SLURM_NTASKS",
     "SLURM_NPROCS", "SLURM_TASKS_PER_NODE", "SLURM_SRUN_COMM_", "SLURM_LAUNCH_NODE_IPADDR", "SLURM_CPU_BIND",
     "SLURM_MEM_BIND", "SLURM_DISTRIBUTION", "SLURM_PTY_", "SLURM_MPI_TYPE", "SLURM_PMI",
     // The interfaces between launchers and MPI libraries.
     "PMI_", "PMIX_",
     // Open MPI. Its other OMPI_MCA_ variables are the site's or the user's tuning.
     "OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE", "OMPI_APP_CTX_", "OMPI_NUM_APP_CTX", "OMPI_FIRST_RANKS", "OMPI_ARGV",
     "OMPI_COMMAND", "OMPI_FILE_LOCATION", "OMPI_WORLD_", "OMPI_MCA_orte_", "OMPI_MCA_ess", "OMPI_MCA_pmix",
     "OMPI_MCA_initial_wdir", "OMPI_MCA_num_procs", "PRTE_LAUNCHED",
     // MPICH, MVAPICH and Intel MPI.
     "MPI_LOCAL", "MV2_COMM_WORLD_", "HYDI_", "I_MPI_HYDRA_UUID"});

}  // namespace

Environment without_rank_variables(Environment environment) {
  std::erase_if(environment, [](const auto& variable) {
    const std::string_view name = variable.first;
    return !name.empty() && std::ranges::any_of(prefixes, [&](std::string_view prefix) {
      return name.front() == prefix.front() && name.starts_with(prefix);
    });
  });
  return environment;
}

}  // namespace weft::detail::exec
