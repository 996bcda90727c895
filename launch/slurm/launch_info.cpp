#include "launch/slurm/launch_info.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/shell.hpp"

namespace weft::detail::slurm {
namespace {

/// Step numbers from this one up stand for the batch script, salloc's interactive shell and the like.
constexpr std::uint32_t first_special_step = 0xfffffff0;

std::string first_of(const Environment& environment, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto value = environment_variable(environment, name)) return *value;
  }
  return {};
}

std::optional<int> number(const Environment& environment, const char* name) {
  return whole_integer<int>(first_of(environment, {name}));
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

/// The names of one launcher's environment variables.
struct RankVariables {
  const char* rank;
  const char* size;
  const char* local_rank;
};

void read_rank(LaunchInfo& launch_info, const Environment& environment, RankVariables names,
               std::optional<int> ranks_on_node) {
  launch_info.rank = number(environment, names.rank).value_or(-1);
  launch_info.size = number(environment, names.size).value_or(0);
  if (launch_info.rank < 0 || launch_info.rank >= launch_info.size) {
    throw Error{fmt::format(
        "cannot tell which rank this is: {} is '{}' and {} is '{}'. If they are left over from another launch, unset "
        "them.",
        names.rank, printable(first_of(environment, {names.rank})), names.size,
        printable(first_of(environment, {names.size})))};
  }
  launch_info.local_rank = std::clamp(number(environment, names.local_rank).value_or(0), 0, launch_info.size - 1);
  launch_info.ranks_on_node = std::clamp(ranks_on_node.value_or(1), launch_info.local_rank + 1, launch_info.size);
}

/// After `srun --pty -n4 bash`, each program that the user starts looks like rank 0 of four, but has no other ranks.
bool is_interactive_step_child(const Environment& environment, ProcessInfo process) {
  return environment.contains("SLURM_PTY_PORT") && process.has_terminal &&
         number(environment, "SLURM_TASK_PID") != process.pid;
}

/// Fills in the launcher and the ranks. Returns text that distinguishes this launch from others in the same job.
std::string read_launch(LaunchInfo& launch_info, const Environment& environment, ProcessInfo process) {
  // mpirun comes first: its ranks also carry Slurm's variables, which describe the batch script or mpirun's daemons.
  if (environment.contains("OMPI_COMM_WORLD_SIZE")) {
    launch_info.launcher = Launcher::mpirun;
    read_rank(launch_info, environment, {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
              number(environment, "OMPI_COMM_WORLD_LOCAL_SIZE"));
    // Open MPI 4's namespace has only 16 bits that vary, so the key also takes part of the launch's random number.
    return fmt::format("mpirun-{}-{}", first_of(environment, {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}),
                       first_of(environment, {"OMPI_MCA_orte_precondition_transports"}).substr(0, 8));
  }
  // The mpirun of MPICH and Intel MPI. PMI_SIZE alone would also match `srun --mpi=pmi2`.
  if (environment.contains("PMI_SIZE") && environment.contains("MPI_LOCALNRANKS")) {
    launch_info.launcher = Launcher::mpirun;
    read_rank(launch_info, environment, {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
              number(environment, "MPI_LOCALNRANKS"));
    return "hydra-" + first_of(environment, {"I_MPI_HYDRA_UUID"});
  }
  if (launch_info.job_id.empty()) return {};

  const auto step = whole_integer<std::uint32_t>(first_of(environment, {"SLURM_STEP_ID", "SLURM_STEPID"}));
  if (step && *step < first_special_step && environment.contains("SLURM_STEP_NUM_TASKS") &&
      !is_interactive_step_child(environment, process)) {
    launch_info.launcher = Launcher::srun;
    read_rank(launch_info, environment, {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
              entry_for_node(first_of(environment, {"SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"}),
                             number(environment, "SLURM_NODEID").value_or(0)));
    return fmt::format("step-{}", *step);
  }
  const bool on_a_node = !first_of(environment, {"SLURMD_NODENAME", "SLURM_CPUS_ON_NODE"}).empty();
  launch_info.launcher = on_a_node ? Launcher::direct : Launcher::login_shell;
  return fmt::format("pid-{}", process.pid);
}

}  // namespace

LaunchInfo detect_launch() {
  const Environment environment = current_environment();
  const bool has_terminal =
      environment.contains("SLURM_PTY_PORT") && FileDescriptor{::open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC)};
  return detect_launch(environment, {::getpid(), has_terminal});
}

LaunchInfo detect_launch(const Environment& environment, ProcessInfo process) {
  LaunchInfo launch_info;
  launch_info.job_id = first_of(environment, {"SLURM_JOB_ID", "SLURM_JOBID"});
  launch_info.run_key = read_launch(launch_info, environment, process);
  if (!launch_info.job_id.empty()) {
    launch_info.run_key = fmt::format("job-{}.{}-{}", launch_info.job_id,
                                      number(environment, "SLURM_RESTART_COUNT").value_or(0), launch_info.run_key);
  }
  const auto is_unsafe = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-' && c != '.';
  };
  std::replace_if(launch_info.run_key.begin(), launch_info.run_key.end(), is_unsafe, '_');
  return launch_info;
}

std::string login_shell_refusal(const std::vector<std::string>& arguments, const Environment& environment) {
  std::vector<std::string> line{"srun"};
  if (number(environment, "SLURM_JOB_NUM_NODES") > 1) line.emplace_back("--no-kill");
  // Slurm 22.05 and 23.02 do not hand the job's value on to srun.
  if (const auto cpus = number(environment, "SLURM_CPUS_PER_TASK"); cpus > 1) {
    line.push_back(fmt::format("--cpus-per-task={}", *cpus));
  }
  line.insert(line.end(), arguments.begin(), arguments.end());
  const std::string nodes = first_of(environment, {"SLURM_JOB_NODELIST"});
  return fmt::format(
      "this shell belongs to Slurm job {} but runs on the login node, away from the job's CPUs and GPUs{}. Start the "
      "program there with:\n  {}",
      first_of(environment, {"SLURM_JOB_ID", "SLURM_JOBID"}), nodes.empty() ? "" : " on " + nodes, shell_line(line));
}

}  // namespace weft::detail::slurm
