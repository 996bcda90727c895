#include "common/slurm/launch_info.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/slurm/components.hpp"
#include "common/slurm/hostlist.hpp"

namespace weft::detail::slurm {
namespace {

/// Every rank asks for the job's record by itself. Above this many, that would burden Slurm's controller.
constexpr int max_ranks_that_ask = 256;

/// The names of one launcher's variables.
struct RankVariables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

RankVariables variables_of(Launcher launcher) {
  if (launcher == Launcher::open_mpi)
    return {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"};
  if (launcher == Launcher::hydra) return {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"};
  return {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""};
}

// mpirun comes first: its ranks also carry Slurm's variables, which describe the batch script or mpirun's daemons.
Launcher find_launcher(const Whereabouts& where) {
  const Variables& variables = where.variables;
  // Without a daemon of mpirun, its variables are those of a rank that ran sbatch or srun.
  if (const std::optional<Process>& daemon = where.origin.mpi_daemon; daemon || !where.origin.is_complete) {
    const bool daemon_is_hydras = daemon && daemon->name().ends_with("pmi_proxy");
    if (variables.has("OMPI_COMM_WORLD_SIZE") && !daemon_is_hydras) return Launcher::open_mpi;
    // PMI_SIZE alone would also match `srun --mpi=pmi2`.
    if (variables.has("PMI_SIZE") && variables.has("MPI_LOCALNRANKS")) return Launcher::hydra;
  }
  return where.place == Place::step && variables.has("SLURM_STEP_NUM_TASKS") ? Launcher::srun : Launcher::none;
}

/// The entry for one node in a list such as "2(x3),1".
std::optional<int> entry_for_node(const std::string& list, int node) {
  for (const std::string& item : split(list, ',')) {
    const std::size_t times = item.find("(x");
    node -= times == std::string::npos ? 1 : leading_integer<std::uint16_t>(item.substr(times + 2)).value_or(1);
    if (node < 0) return leading_integer<int>(item);
  }
  return std::nullopt;
}

std::optional<int> tasks_on_node(const Variables& variables) {
  // The list of this node's tasks comes first. In a heterogeneous step the counts are not in the order of the node ids.
  if (const auto tasks = split(variables.text("SLURM_GTIDS"), ','); !tasks.empty()) return tasks.size();
  return entry_for_node(variables.first_of({"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"}),
                        variables.integer("SLURM_NODEID").value_or(0));
}

void read_ranks(LaunchInfo& info) {
  const Variables& variables = info.variables;
  const RankVariables names = variables_of(info.launcher);
  info.rank = variables.integer(names.rank).value_or(-1);
  info.size = variables.integer(names.size).value_or(0);
  if (info.rank < 0 || info.rank >= info.size) {
    throw Error{fmt::format(
        "cannot tell which rank this is: {} is '{}' and {} is '{}'. If they are left over from another launch, unset "
        "them.",
        names.rank, printable(variables.text(names.rank)), names.size, printable(variables.text(names.size)))};
  }
  const auto on_node = info.is_under_mpirun() ? variables.integer(names.local_size) : tasks_on_node(variables);
  info.local_rank = std::clamp(variables.integer(names.local_rank).value_or(0), 0, info.size - 1);
  info.ranks_on_node = std::clamp(on_node.value_or(1), info.local_rank + 1, info.size);
}

std::vector<std::string> daemon_arguments(const LaunchInfo& info) {
  return split(info.origin.mpi_daemon.value_or(Process{}).command, ' ');
}

/// Intel MPI names each launch. MPICH does not, but all of a launch's daemons are told the address of its mpirun. If a
/// container hides them, the step in which they run serves.
std::string hydra_launch_id(const LaunchInfo& info) {
  if (info.variables.has("I_MPI_HYDRA_UUID")) return info.variables.text("I_MPI_HYDRA_UUID");
  const std::vector<std::string> arguments = daemon_arguments(info);
  const auto option = std::ranges::find(arguments, "--control-port");
  return arguments.end() - option > 1 ? *std::next(option) : info.variables.text("SLURM_STEP_ID");
}

/// Text that distinguishes this launch from the others of its job.
std::string launch_id(const LaunchInfo& info, const Evidence& evidence) {
  const Variables& variables = info.variables;
  switch (info.launcher) {
    case Launcher::open_mpi:
      // Open MPI 4's namespace has only 16 bits that vary, so the key also takes part of the launch's random number.
      return fmt::format("mpirun-{}-{}", variables.first_of({"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}),
                         variables.text("OMPI_MCA_orte_precondition_transports").substr(0, 8));
    case Launcher::hydra:
      return "hydra-" + hydra_launch_id(info);
    case Launcher::srun:
      return "step-" + variables.first_of({"SLURM_STEP_ID", "SLURM_STEPID"});
    case Launcher::none:
      break;
  }
  return info.job_id.empty() ? "" : fmt::format("pid-{}", evidence.lineage.empty() ? 0 : evidence.lineage.front().pid);
}

std::string run_key(const LaunchInfo& info, const Evidence& evidence) {
  std::string key = launch_id(info, evidence);
  // A requeued job keeps its id.
  if (!info.job_id.empty())
    key = fmt::format("job-{}.{}-{}", info.job_id, info.variables.amount("SLURM_RESTART_COUNT"), key);
  const auto is_unsafe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-' && c != '.';
  };
  std::ranges::replace_if(key, is_unsafe, '_');
  return key;
}

}  // namespace

LaunchInfo deduce_launch(const Evidence& evidence) {
  LaunchInfo info{find_whereabouts(evidence)};
  info.launcher = find_launcher(info);
  if (info.launcher != Launcher::none) read_ranks(info);
  info.run_key = run_key(info, evidence);
  if (info.size > max_ranks_that_ask) info.wants_job_record = false;
  return info;
}

bool has_default_mpirun_binding(const LaunchInfo& launch_info) {
  static constexpr std::array settings{"OMPI_MCA_hwloc_base_binding_policy",
                                       "OMPI_MCA_hwloc_base_cpu_list",
                                       "OMPI_MCA_hwloc_base_cpu_set",
                                       "OMPI_MCA_rmaps_base_mapping_policy",
                                       "OMPI_MCA_orte_rankfile",
                                       "PRTE_MCA_hwloc_default_binding_policy",
                                       "PRTE_MCA_hwloc_default_cpu_list",
                                       "PRTE_MCA_rmaps_default_mapping_policy"};
  // Open MPI 4 turns its options into variables. Version 5 does not, so they are read from mpirun's command line.
  static constexpr std::array options{"bind-to", "map-by", "cpu-list", "cpu-set", "rankfile"};
  const auto is_choice = [](std::string_view argument) {
    const std::size_t dashes = argument.find_first_not_of('-');
    return (dashes == 1 || dashes == 2) &&
           std::ranges::any_of(options, [&](const char* name) { return argument.substr(dashes).starts_with(name); });
  };
  return launch_info.launcher == Launcher::open_mpi &&
         std::ranges::none_of(settings, [&](const char* name) { return launch_info.variables.has(name); }) &&
         std::ranges::none_of(daemon_arguments(launch_info), is_choice);
}

std::optional<int> rank_in(const Variables& variables, Launcher launcher) {
  return variables.integer(variables_of(launcher).rank);
}

std::optional<TaskLocation> locate_rank_zero(const LaunchInfo& launch_info) {
  const Variables& variables = launch_info.variables;
  const bool is_split = launch_info.origin.step && launch_info.origin.step->is_heterogeneous;
  if (launch_info.launcher != Launcher::srun || is_split || variables.text("SLURM_DISTRIBUTION") == "arbitrary")
    return std::nullopt;
  const std::string nodes = variables.text("SLURM_STEP_NODELIST");
  const std::vector<std::string> step_nodes = expand_hostlist(nodes);
  // Ranks are numbered component by component, whereas a heterogeneous step's node list is sorted by name.
  const std::vector<Component> components =
      variables.has("SLURM_HET_SIZE") ? list_components(variables) : std::vector{Component{launch_info.job_id, nodes}};
  for (const Component& component : components) {
    const std::vector<std::string> own_nodes = expand_hostlist(component.nodes);
    const auto node = std::ranges::find_first_of(own_nodes, step_nodes);
    if (node == own_nodes.end()) continue;
    const auto has_node = [&](const Component& each) { return hostlist_contains(each.nodes, *node); };
    if (std::ranges::count_if(components, has_node) > 1) break;
    TaskLocation task{component.job,
                      variables.first_of({"SLURM_STEP_ID", "SLURM_STEPID"}),
                      *node,
                      {"--jobid=" + components.front().job}};
    if (components.size() > 1)
      task.srun_options.push_back(fmt::format("--het-group={}", &component - components.data()));
    return task;
  }
  return std::nullopt;
}

}  // namespace weft::detail::slurm
