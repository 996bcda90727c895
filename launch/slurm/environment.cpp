#include "launch/slurm/environment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <weft/error.hpp>

#include "common/base/text.hpp"

namespace weft::detail::slurm {

Environment without_job_variables(Environment environment) {
  static constexpr std::array kept{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS"};
  static constexpr std::array prefixes{
      // Slurm's variables.
      "SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_", "SBATCH_ARRAY_INX", "SBATCH_WAIT",
      // The variables that mpirun gives a rank.
      "OMPI_COMM_WORLD_", "OMPI_MCA_orte_", "OMPI_MCA_ess", "PMIX_", "PMI_", "MPI_LOCAL",
      // The variables that select this node's GPUs.
      "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"};
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return std::find(kept.begin(), kept.end(), name) == kept.end() &&
           std::any_of(prefixes.begin(), prefixes.end(), [&](const char* prefix) { return name.starts_with(prefix); });
  });
  return environment;
}

Environment with_shared_cluster_choice(Environment environment) {
  std::set<std::string> clusters;
  for (const char* name : {"SLURM_CLUSTERS", "SBATCH_CLUSTERS"}) {
    for (const std::string& cluster : split(environment[name], ',')) clusters.insert(cluster);
    environment.erase(name);
  }
  if (!clusters.empty()) environment["SLURM_CLUSTERS"] = joined({clusters.begin(), clusters.end()}, ",");
  return environment;
}

void require_one_cluster(const Environment& environment) {
  const std::string clusters = environment_variable(environment, "SLURM_CLUSTERS").value_or("");
  if (clusters != "all" && clusters.find(',') == std::string::npos) return;
  throw Error{
      fmt::format("SLURM_CLUSTERS and SBATCH_CLUSTERS choose more than one cluster ({}), but weft can track its "
                  "jobs on only one. Name one cluster, or unset both to use this one.",
                  printable(clusters))};
}

Environment without_overrides(Environment environment, const Directives& directives) {
  for (const auto& [name, value] : directives.options) {
    std::string variable = "SBATCH_";
    for (const char c : name)
      variable += c == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    environment.erase(variable);
    if (name == "time") environment.erase("SBATCH_TIMELIMIT");
    if (name == "no-requeue") environment.erase("SBATCH_REQUEUE");
    if (name == "mem" || name.starts_with("mem-per-")) {
      for (const char* conflicting : {"SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU"}) {
        environment.erase(conflicting);
      }
    }
  }
  return environment;
}

}  // namespace weft::detail::slurm
