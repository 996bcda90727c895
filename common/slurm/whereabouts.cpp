#include "common/slurm/whereabouts.hpp"

#include <algorithm>
#include <array>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/slurm/components.hpp"
#include "common/slurm/hostlist.hpp"

namespace weft::detail::slurm {
namespace {

/// Step numbers from this one up stand for the batch script, the interactive step and the like.
constexpr std::uint32_t first_special_step = 0xfffffff0;
constexpr std::uint32_t interactive_step = 0xfffffffa;

std::optional<std::uint32_t> step_number(const Variables& variables) {
  return whole_integer<std::uint32_t>(variables.first_of({"SLURM_STEP_ID", "SLURM_STEPID"}));
}

/// Removes what srun sets and sbatch does not overwrite.
void remove_step_variables(Variables& variables) { variables.remove({"SLURM_STEP_", "SLURM_STEPID", "SLURM_PTY_"}); }

/// Removes what slurmd sets for the processes that it starts on a node.
void remove_node_variables(Variables& variables) {
  remove_step_variables(variables);
  variables.remove({"SLURMD_NODENAME", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "SLURM_GTIDS"});
}

/// Removes the description of a heterogeneous job other than `job`. Returns whether there was one.
bool remove_other_jobs_components(Variables& variables, const std::string& job) {
  const std::vector<Component> components = list_components(variables);
  if (components.empty() || std::ranges::count(components, job, &Component::job) > 0) return false;
  std::erase_if(variables.values, [](const auto& each) { return each.first.find("_HET_") != std::string::npos; });
  return true;
}

/// Whether the step's variables contradict those that Slurm sets afresh for every batch script and task.
bool step_variables_are_inconsistent(const Variables& variables) {
  const std::string nodes = variables.text("SLURM_STEP_NODELIST");
  if (!nodes.empty() && !hostlist_contains(nodes, variables.text("SLURMD_NODENAME"))) return true;
  const std::size_t tasks_here = split(variables.text("SLURM_GTIDS"), ',').size();
  return tasks_here > 0 && variables.amount("SLURM_STEP_NUM_NODES") == 1 &&
         tasks_here != variables.amount("SLURM_STEP_NUM_TASKS");
}

/// After `srun --pty -n4 bash`, each program that the user starts looks like rank 0 of four, but has no other ranks.
/// Unlike a wrapper script, an interactive shell gives each command a process group of its own.
bool is_below_interactive_shell(const Evidence& evidence, const Variables& variables) {
  if (!variables.has("SLURM_PTY_PORT") || evidence.lineage.empty()) return false;
  const Process& self = evidence.lineage.front();
  const std::optional<int> task = variables.integer("SLURM_TASK_PID");
  const auto task_process = std::ranges::find(evidence.lineage, task.value_or(0), &Process::pid);
  // SLURM_PTY_PORT alone may be inherited from an interactive shell in which the user ran srun.
  const bool has_terminal = task_process == evidence.lineage.end() ? self.has_terminal : task_process->has_terminal;
  return has_terminal && self.pid != task && self.group != task;
}

Place place_in(const EnclosingStep& step) {
  if (step.name == "batch") return Place::batch_script;
  if (step.name == "interactive") return Place::interactive_step;
  return step.name == "extern" ? Place::ssh_session : Place::step;
}

/// The place, for a process whose ancestors and cgroup say nothing.
Place place_by_variables(const Variables& variables) {
  if (variables.first_of({"SLURMD_NODENAME", "SLURM_CPUS_ON_NODE"}).empty()) {
    // salloc sets the node list, whereas pam_slurm_adopt sets only the job's id.
    return variables.first_of({"SLURM_JOB_NODELIST", "SLURM_NODELIST"}).empty() ? Place::ssh_session
                                                                                : Place::login_shell;
  }
  const std::optional<std::uint32_t> step = step_number(variables);
  if (!step || step_variables_are_inconsistent(variables)) return Place::batch_script;
  if (*step == interactive_step) return Place::interactive_step;
  return *step < first_special_step ? Place::step : Place::batch_script;
}

/// Sets the job and the place, and removes all of Slurm's variables if they are another job's.
void find_job(Whereabouts& found) {
  Variables& variables = found.variables;
  const std::optional<EnclosingStep>& step = found.origin.step;
  found.job_id = variables.first_of({"SLURM_JOB_ID", "SLURM_JOBID"});
  if (step && !step->job.empty() && step->job != found.job_id && !variables.has("SLURM_HET_SIZE")) {
    variables.remove({"SLURM"});
    found.job_id = step->job;
  }
  if (found.job_id.empty()) return;
  found.place = found.origin.under_salloc ? Place::login_shell : step ? place_in(*step) : place_by_variables(variables);
}

/// Removes the variables that cannot be true in this place. Returns whether the job inherited some when it was
/// submitted.
bool remove_inherited(Whereabouts& found) {
  Variables& variables = found.variables;
  bool inherited = remove_other_jobs_components(variables, found.job_id);
  if (found.place == Place::batch_script) {
    inherited |= variables.has("SLURM_STEP_NUM_TASKS");
    remove_step_variables(variables);
  }
  if (found.place == Place::login_shell || found.place == Place::ssh_session) remove_node_variables(variables);
  // Slurm turns an inherited count into 1 for a job that names none, though such a job may use all of its CPUs.
  if (inherited && variables.amount("SLURM_CPUS_PER_TASK") == 1) variables.values.erase("SLURM_CPUS_PER_TASK");
  return inherited;
}

bool is_memory_in_doubt(const Whereabouts& found) {
  static constexpr std::array names{"SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"};
  const Variables& variables = found.variables;
  const auto count = std::ranges::count_if(names, [&](const char* name) { return variables.has(name); });
  // A job has only one of them, so any other is inherited.
  if (count > 1) return true;
  if (!found.origin.step) return false;
  if (variables.has("SLURM_HET_SIZE") && list_components(variables).empty()) return true;
  // A batch job is always told its limit. salloc and srun may not pass it on.
  return count == 0 && variables.text("ENVIRONMENT") != "BATCH" && variables.has("SLURM_STEP_NUM_TASKS");
}

/// Finds this node in the job's record. A process that has only a job's id learns here whether it is on the job's
/// nodes.
void apply_record(Whereabouts& found, const std::vector<NodeRecord>& rows) {
  for (const std::string& name : {found.node, found.node.substr(0, found.node.find('.'))}) {
    const auto row = std::ranges::find_if(rows, [&](const auto& each) { return hostlist_contains(each.nodes, name); });
    if (row == rows.end()) continue;
    found.node = name;
    found.record = *row;
    return;
  }
  if (rows.empty() || found.variables.has("SLURMD_NODENAME")) return;
  if (!found.origin.step) {
    if (found.place != Place::ssh_session) return;
    found.place = Place::login_shell;
    found.node.clear();
  } else if (const auto nodes = expand_hostlist(rows.front().nodes); rows.size() == 1 && nodes.size() == 1) {
    // Slurm's name for a node need not be its host name.
    found.node = nodes.front();
    found.record = rows.front();
  }
}

}  // namespace

Whereabouts find_whereabouts(const Evidence& evidence) {
  Whereabouts found{.origin = find_origin(evidence), .variables = evidence.variables};
  find_job(found);
  if (found.place == Place::no_job) return found;
  const bool inherited = remove_inherited(found);
  if (found.place == Place::login_shell) return found;
  if (found.place == Place::step && is_below_interactive_shell(evidence, found.variables))
    found.place = Place::pty_shell;

  const bool has_node_variables = found.variables.has("SLURMD_NODENAME");
  found.node = has_node_variables ? found.variables.text("SLURMD_NODENAME") : evidence.host;
  select_component(found.variables, found.origin.step ? found.origin.step->job : "", found.node);
  found.wants_job_record = inherited || !has_node_variables || is_memory_in_doubt(found);
  if (found.wants_job_record) apply_record(found, parse_job_record(evidence.job_record));
  return found;
}

const char* describe(Place place) {
  switch (place) {
    case Place::no_job:
      return "not in a job";
    case Place::login_shell:
      return "seen from outside its steps";
    case Place::batch_script:
      return "in its batch script";
    case Place::interactive_step:
      return "in its interactive step";
    case Place::pty_shell:
      return "in the shell of srun --pty";
    case Place::ssh_session:
      return "in an ssh session";
    case Place::step:
      break;
  }
  return "in a step";
}

}  // namespace weft::detail::slurm
