#include "common/os/launch_detection.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::slurm {
namespace {

/// Ends a search through ancestors that reused process ids have turned into a cycle.
constexpr std::size_t max_lineage = 64;

struct ProcessEntry {
  Process process;
  pid_t parent = 0;
};

/// Nothing if the process has ended or is hidden.
std::optional<ProcessEntry> read_process(pid_t pid) {
  const std::string stat = read_system_file(fmt::format("/proc/{}/stat", pid));
  // The fields after the program's name are the state, the parent, the process group, the session and the terminal.
  const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
  if (fields.size() < 5 || fields[0] == "Z") return std::nullopt;
  std::string command = read_system_file(fmt::format("/proc/{}/cmdline", pid));
  std::ranges::replace(command, '\0', ' ');
  return ProcessEntry{{pid, whole_integer<pid_t>(fields[2]).value_or(0), fields[4] != "0", std::move(command)},
                      whole_integer<pid_t>(fields[1]).value_or(0)};
}

std::vector<Process> read_lineage() {
  std::vector<Process> lineage;
  for (auto entry = read_process(::getpid()); entry && lineage.size() < max_lineage;) {
    lineage.push_back(std::move(entry->process));
    entry = read_process(entry->parent);
  }
  if (lineage.empty()) lineage.push_back({::getpid(), ::getpgrp()});
  return lineage;
}

Variables initial_variables(pid_t pid) {
  Variables variables;
  for (const std::string& entry : split(read_system_file(fmt::format("/proc/{}/environ", pid)), '\0'))
    variables.values.emplace(entry.substr(0, entry.find('=')), entry.substr(entry.find('=') + 1));
  return variables;
}

/// Whether this child of mpirun's daemon is known to be another rank, or the command that reaches other nodes.
bool is_not_rank_zero(const Process& child, Launcher launcher) {
  const std::string name = child.name();
  return name == "srun" || name == "ssh" || rank_in(initial_variables(child.pid), launcher) > 0;
}

Evidence collect_evidence(const Environment& environment) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), host.size() - 1);
  return {{environment}, host.data(), read_lineage(), read_system_file("/proc/self/cgroup")};
}

}  // namespace

LaunchInfo detect_launch(const Environment& environment) {
  Evidence evidence = collect_evidence(environment);
  LaunchInfo launch_info = deduce_launch(evidence);
  if (!launch_info.wants_job_record) return launch_info;
  evidence.job_record = query_job_record(launch_info.job_id, environment);
  return deduce_launch(evidence);
}

std::string detect_job_id() { return find_whereabouts(collect_evidence(current_environment())).job_id; }

std::string query_job_record(const std::string& job, const Environment& environment) {
  if (!whole_integer<std::uint32_t>(job)) return {};
  try {
    const Command scontrol{"scontrol", {"scontrol", "--details", "show", "job", job}, environment};
    if (CommandOutput record = run_captured(scontrol, std::chrono::seconds{10}); record.succeeded())
      return std::move(record.output);
  } catch (const Error& error) {
    log::debug("job {} is known only from its variables: {}", job, error.what());
  }
  return {};
}

bool local_rank_zero_has_ended(const LaunchInfo& launch_info) {
  const std::optional<Process>& daemon = launch_info.origin.mpi_daemon;
  // A rank equals its local rank only if all the lower ranks are on its node.
  if (!launch_info.is_under_mpirun() || !daemon || launch_info.rank != launch_info.local_rank) return false;
  bool found_other = false;
  std::error_code error;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator{"/proc", error}) {
    const std::optional<pid_t> pid = whole_integer<pid_t>(folder.filename().string());
    const std::optional<ProcessEntry> entry = pid ? read_process(*pid) : std::nullopt;
    if (!entry || entry->parent != daemon->pid) continue;
    if (!is_not_rank_zero(entry->process, launch_info.launcher)) return false;
    found_other = true;
  }
  return found_other;
}

}  // namespace weft::detail::slurm
