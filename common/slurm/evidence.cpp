#include "common/slurm/evidence.hpp"

#include <algorithm>
#include <array>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

EnclosingStep step_of(const std::string& job, const std::string& step) {
  const std::size_t component = step.find('+');
  return {whole_integer<std::uint32_t>(job) ? job : "", step.substr(0, component), component != std::string::npos};
}

/// A step's daemon renames itself to "slurmstepd: [JOB.STEP]".
std::optional<EnclosingStep> step_of_daemon(const Process& process) {
  constexpr std::string_view prefix = "slurmstepd: [";
  if (!process.command.starts_with(prefix)) return std::nullopt;
  const std::size_t end = process.command.find_first_of(" ]", prefix.size());
  const std::vector<std::string> id = split(process.command.substr(prefix.size(), end - prefix.size()), '.');
  if (id.size() != 2) return std::nullopt;
  return step_of(id[0], id[1]);
}

/// Slurm's cgroups are .../slurm/uid_N/job_JOB/step_STEP in v1, and .../slurmstepd.scope/job_JOB/step_STEP in v2.
std::optional<EnclosingStep> step_of_cgroup(const std::string& cgroups) {
  for (const std::string& line : split(cgroups, '\n')) {
    if (line.find("slurm") == std::string::npos) continue;
    const std::vector<std::string> path = split(line, '/');
    for (std::size_t i = 1; i < path.size(); ++i) {
      if (path[i].starts_with("step_"))
        return step_of(path[i - 1].starts_with("job_") ? path[i - 1].substr(4) : "", path[i].substr(5));
    }
  }
  return std::nullopt;
}

bool is_mpi_daemon(const Process& process) {
  static constexpr std::array prefixes{"mpirun", "mpiexec", "orte", "prte", "hydra_", "pmi_proxy"};
  return std::ranges::any_of(prefixes, [name = process.name()](const char* each) { return name.starts_with(each); });
}

}  // namespace

std::string Process::name() const {
  const std::string program = command.substr(0, command.find(' '));
  return program.substr(program.rfind('/') + 1);
}

Origin find_origin(const Evidence& evidence) {
  Origin origin;
  for (std::size_t i = 1; i < evidence.lineage.size() && !origin.is_complete; ++i) {
    const Process& ancestor = evidence.lineage[i];
    if (!origin.mpi_daemon && is_mpi_daemon(ancestor)) origin.mpi_daemon = ancestor;
    origin.step = step_of_daemon(ancestor);
    origin.under_salloc = ancestor.name() == "salloc";
    origin.is_complete = origin.step || origin.under_salloc;
  }
  if (!origin.is_complete) origin.step = step_of_cgroup(evidence.cgroups);
  return origin;
}

}  // namespace weft::detail::slurm
