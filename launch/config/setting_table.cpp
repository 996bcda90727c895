#include "launch/config/setting_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "common/base/check.hpp"
#include "common/base/text.hpp"
#include "scheduler/dashboard/address.hpp"
#include "scheduler/dashboard/render/report.hpp"

namespace weft::detail::launch {
namespace {

std::string as_text(const Setting& value) { return value.text; }

std::string as_text(const std::vector<std::string>& values) { return joined(values, "\n"); }

std::string as_text(const std::map<std::string, double>& amounts) {
  std::vector<std::string> items;
  items.reserve(amounts.size());
  for (const auto& [name, amount] : amounts) items.push_back(fmt::format("{}={}", name, amount));
  return joined(items, ",");
}

template <auto Member>
std::string text_of(const Options& options) {
  return as_text(options.*Member);
}

void check_dashboard_address(const std::string& text) { (void)dashboard::parse_address(text); }

using Kind = SettingKind;
using Scope = SettingScope;

// Help lists the rows in this order. `weft slurm` forwards to its jobs each setting that `weft worker` also takes.
// clang-format off
constexpr auto table = std::to_array<SettingSpec>({
    {.name = "scheduler-file", .placeholder = "FILE",
     .commands = "scheduler worker slurm run status explain dashboard shutdown",
     .field = text_of<&Options::scheduler_file>,
     .help = "The file with the scheduler's address and token"},

    // The network and the scheduler.
    {.name = "host", .placeholder = "HOST", .commands = "scheduler slurm run",
     .field = text_of<&Options::host>, .default_note = "every interface",
     .help = "The address to listen on"},
    {.name = "port", .kind = Kind::ports, .commands = "scheduler slurm run",
     .field = text_of<&Options::port>, .default_note = "any",
     .help = "The port to listen on, or a range such as 9000:9010"},
    {.name = "interface", .placeholder = "NAMES", .commands = "scheduler worker slurm run",
     .field = text_of<&Options::interface>,
     .help = "The network interface to use, or a list of preferences such as ib0,eth0"},
    {.name = "scheduler-interface", .placeholder = "NAMES", .commands = "scheduler slurm run",
     .field = text_of<&Options::scheduler_interface>,
     .help = "Like --interface, for the scheduler only"},
    {.name = "worker-interface", .placeholder = "NAMES", .commands = "worker slurm run",
     .field = text_of<&Options::worker_interface>,
     .help = "Like --interface, for workers only"},
    {.name = "dashboard-address", .placeholder = "HOST:PORT", .commands = "scheduler slurm run",
     .field = text_of<&Options::dashboard_address>, .check = check_dashboard_address,
     .default_note = "port 8787, or any if that is taken",
     .help = "Where the dashboard listens, or off"},
    {.name = "login-host", .placeholder = "HOST", .commands = "scheduler slurm run",
     .field = text_of<&Options::login_host>, .default_note = "a guess",
     .help = "The host that the dashboard's ssh line goes through"},
    {.name = "report", .placeholder = "FILE", .commands = "scheduler slurm run",
     .field = text_of<&Options::report>, .check = dashboard::check_report_path,
     .help = "Write the dashboard to this HTML file at shutdown"},
    {.name = "trace", .placeholder = "FILE", .commands = "scheduler slurm run",
     .field = text_of<&Options::trace>,
     .help = "Write a timeline of the tasks to this JSON file, which Perfetto opens"},
    {.name = "idle-timeout", .kind = Kind::duration, .commands = "scheduler slurm",
     .field = text_of<&Options::idle_timeout>, .default_value = "off",
     .help = "Shut down after this long without tasks"},
    {.name = "worker-ttl", .kind = Kind::timeout, .commands = "scheduler slurm run",
     .field = text_of<&Options::worker_ttl>, .limits = {.min = 100, .consequence = "healthy workers would be dropped"},
     .default_value = "30s",
     .help = "Drop a worker that is silent for this long"},
    {.name = "no-workers-timeout", .kind = Kind::timeout, .commands = "scheduler slurm run",
     .field = text_of<&Options::no_workers_timeout>, .default_value = "10m",
     .help = "Fail a task that no worker could take for this long"},
    {.name = "checkpoint", .placeholder = "FILE", .commands = "scheduler slurm",
     .field = text_of<&Options::checkpoint>,
     .help = "Keep the results of durable tasks in this file, and reuse those in it"},
    {.name = "tls", .kind = Kind::toggle, .commands = "scheduler slurm run",
     .field = text_of<&Options::tls>,
     .help = "Encrypt every connection, with a key from the token"},

    // Workers.
    {.name = "program", .placeholder = "PATH", .commands = "worker",
     .default_note = "the client's",
     .help = "The program whose tasks the workers run"},
    {.name = "nworkers", .kind = Kind::integer, .commands = "worker run",
     .field = text_of<&Options::nworkers>, .limits = {1, 4096}, .default_note = "1, or one for each GPU",
     .help = "The number of worker processes"},
    {.name = "nthreads", .kind = Kind::integer, .commands = "worker run",
     .field = text_of<&Options::nthreads>, .limits = {1, 4096}, .default_note = "its share of the CPUs",
     .help = "The slots of each worker"},
    {.name = "memory-limit", .kind = Kind::bytes, .commands = "worker run",
     .field = text_of<&Options::memory_limit>, .default_note = "its share of the memory",
     .help = "The memory of each worker, such as 4GiB"},
    {.name = "local-directory", .placeholder = "FOLDER", .commands = "scheduler worker slurm run",
     .field = text_of<&Options::local_directory>, .default_note = "the node's scratch disk",
     .help = "Where values go that do not fit in memory"},
    {.name = "protocol", .kind = Kind::choice, .placeholder = "auto|tcp|ucx", .commands = "worker slurm run",
     .field = text_of<&Options::protocol>, .default_value = "auto", .default_note = "UCX where it beats TCP",
     .help = "How large values are transferred"},
    {.name = "gpus", .placeholder = "auto|none|LIST", .commands = "worker slurm",
     .field = text_of<&Options::gpus>, .default_note = "auto, all that the job owns",
     .help = "The GPUs that get a worker each, by number or UUID"},
    {.name = "device-memory-limit", .kind = Kind::bytes, .commands = "worker slurm run",
     .field = text_of<&Options::device_memory_limit>, .default_note = "80% of what is free, or of the job's share",
     .help = "Move DeviceBuffers to the host past this much of a GPU's memory"},
    {.name = "resources", .kind = Kind::resources, .commands = "worker slurm",
     .field = text_of<&Options::resources>,
     .help = "What each worker offers to tasks, such as licence=2,db=1"},
    {.name = "name", .kind = Kind::name, .commands = "worker run",
     .field = text_of<&Options::name>, .limits = {.max = 200},
     .help = "The worker's name. Several workers get the suffixes -0, -1 and so on"},
    {.name = "death-timeout", .kind = Kind::timeout, .commands = "worker slurm run",
     .field = text_of<&Options::death_timeout>, .default_value = "5m",
     .help = "Exit after this long without a scheduler"},
    {.name = "worker-port", .kind = Kind::ports, .commands = "worker slurm run",
     .field = text_of<&Options::worker_port>, .default_note = "any",
     .help = "The workers' data port, or a range such as 9000:9010"},
    {.name = "lifetime", .kind = Kind::duration, .commands = "worker slurm",
     .field = text_of<&Options::lifetime>, .default_note = "by the end of the Slurm job",
     .help = "Drain and exit by the end of this time"},
    {.name = "drain-margin", .kind = Kind::duration, .commands = "worker slurm",
     .field = text_of<&Options::drain_margin>, .default_note = "5m, or a fifth of a short lifetime",
     .help = "Start to drain this long before the end"},
    {.name = "in-process", .kind = Kind::toggle, .commands = "",
     .field = text_of<&Options::in_process>,
     .help = "Make the workers of a local cluster threads of this process, for a debugger"},

    // Worker jobs.
    {.name = "queue", .placeholder = "NAMES", .commands = "slurm",
     .field = text_of<&Options::queue>, .default_note = "Slurm's",
     .help = "The partition, or several with commas"},
    {.name = "account", .placeholder = "NAME", .commands = "slurm",
     .field = text_of<&Options::account>,
     .help = "The account to bill"},
    {.name = "nodes", .kind = Kind::integer, .commands = "slurm",
     .field = text_of<&Options::nodes>, .limits = {1, 65536}, .default_value = "1",
     .help = "The nodes of each job"},
    {.name = "cores", .kind = Kind::integer, .commands = "slurm",
     .field = text_of<&Options::cores>, .limits = {1, 65536}, .default_value = "1",
     .help = "The cores of a job on each node"},
    {.name = "processes", .kind = Kind::integer, .commands = "slurm",
     .field = text_of<&Options::processes>, .limits = {1, 65536}, .default_note = "1, or one for each GPU",
     .help = "The workers that share those cores"},
    {.name = "memory", .kind = Kind::bytes, .commands = "slurm",
     .field = text_of<&Options::memory>, .default_note = "the partition's",
     .help = "The memory of a job on each node, such as 64GiB"},
    {.name = "walltime", .kind = Kind::duration, .commands = "slurm",
     .field = text_of<&Options::walltime>, .default_value = "30m",
     .help = "The time limit of each job"},
    {.name = "gres", .placeholder = "GRES", .commands = "slurm",
     .field = text_of<&Options::gres>,
     .help = "Generic resources of a job on each node, such as gpu:a100:4"},
    {.name = "job-extra-directives", .kind = Kind::list, .placeholder = "OPTION", .commands = "slurm",
     .field = text_of<&Options::job_extra_directives>,
     .help = "An option for sbatch, such as --qos=long"},
    {.name = "job-directives-skip", .kind = Kind::list, .placeholder = "OPTION", .commands = "slurm",
     .field = text_of<&Options::job_directives_skip>,
     .help = "A directive to leave out, such as --mem"},
    {.name = "job-script-prologue", .kind = Kind::list, .placeholder = "LINE", .commands = "slurm",
     .field = text_of<&Options::job_script_prologue>,
     .help = "A line of bash to run before the workers start"},
    {.name = "shebang", .placeholder = "LINE", .commands = "slurm",
     .field = text_of<&Options::shebang>, .default_value = "#!/usr/bin/env bash",
     .help = "The script's first line. '#!/bin/bash -l' gives the prologue a login shell"},
    {.name = "no-check", .kind = Kind::toggle, .commands = "slurm",
     .field = text_of<&Options::no_check>,
     .help = "Submit without checking the request against the partition, and leave the verdict to Slurm"},
    {.name = "log-directory", .placeholder = "FOLDER", .commands = "slurm",
     .field = text_of<&Options::log_directory>, .default_value = "weft-logs",
     .help = "Where the jobs' logs go"},
    {.name = "job-idle-timeout", .kind = Kind::duration, .commands = "slurm",
     .field = text_of<&Options::job_idle_timeout>, .default_value = "30s",
     .help = "When adapting, release a job that is idle for this long"},

    // `weft slurm`.
    {.name = "jobs", .kind = Kind::integer, .scope = Scope::command, .commands = "slurm",
     .limits = {0, 100'000}, .default_value = "1",
     .help = "Keep this many jobs"},
    {.name = "adapt", .kind = Kind::integer_range, .scope = Scope::command, .commands = "slurm",
     .limits = {0, 100'000},
     .help = "Keep as many jobs as the tasks need, within these bounds"},
    {.name = "dry-run", .kind = Kind::toggle, .scope = Scope::flag_only, .commands = "slurm",
     .help = "Print the job script and its arithmetic, check it, and submit nothing"},

    // `weft status`, `weft doctor` and `weft checkpoint`.
    {.name = "json", .kind = Kind::toggle, .scope = Scope::flag_only, .commands = "status doctor checkpoint",
     .help = "Print JSON"},
    {.name = "watch", .kind = Kind::toggle, .scope = Scope::flag_only, .commands = "status",
     .help = "Keep showing the status until the cluster ends"},
    {.name = "burn", .kind = Kind::duration, .scope = Scope::flag_only, .commands = "doctor",
     .help = "Also stress each GPU's arithmetic and memory for this long, and check the results"},
    {.name = "forget", .kind = Kind::list, .placeholder = "FUNCTION", .scope = Scope::flag_only,
     .commands = "checkpoint",
     .help = "Remove this function's results, so that they are computed again"},
    {.name = "forget-label", .kind = Kind::list, .placeholder = "LABEL", .scope = Scope::flag_only,
     .commands = "checkpoint",
     .help = "Remove the results of the tasks with this label, of their descendants and of their ancestors"},
    {.name = "labels", .kind = Kind::toggle, .scope = Scope::flag_only, .commands = "checkpoint",
     .help = "List the labels of its tasks"},
    {.name = "check", .kind = Kind::toggle, .scope = Scope::flag_only, .commands = "checkpoint",
     .help = "Compare every result with its checksum, and exit with 1 if any is damaged"},
    {.name = "salvage", .placeholder = "NEW", .scope = Scope::flag_only, .commands = "checkpoint",
     .help = "Copy every intact result to this new checkpoint"},

    // `weft run`. The first five rows are task options, which stay unset unless they are given.
    {.name = "cpus", .kind = Kind::integer, .scope = Scope::flag_only, .commands = "run #weft",
     .limits = {1, 65536}, .default_note = "1",
     .help = "The slots that each command occupies"},
    {.name = "gpus", .kind = Kind::integer, .placeholder = "0|1", .scope = Scope::flag_only, .commands = "run #weft",
     .limits = {0, 1},
     .help = "Whether each command has a GPU to itself. WEFT_GPUS chooses the workers' GPUs"},
    {.name = "memory", .kind = Kind::bytes, .scope = Scope::flag_only, .commands = "run #weft",
     .help = "The memory that each command reserves on its worker, such as 4GiB"},
    {.name = "retries", .kind = Kind::integer, .scope = Scope::flag_only, .commands = "run #weft",
     .limits = {0, 1000}, .default_note = "0",
     .help = "Further tries of a command that fails"},
    {.name = "timeout", .kind = Kind::duration, .scope = Scope::flag_only, .commands = "run #weft",
     .default_note = "off",
     .help = "End a try after this long, such as 90s or 2h"},
    {.name = "resources", .kind = Kind::resources, .scope = Scope::flag_only, .commands = "run #weft",
     .help = "What the whole run has, such as licence=2. Each command holds one of each, unless '#weft --resources' "
             "lines say what commands hold"},
    {.name = "dry-run", .kind = Kind::toggle, .scope = Scope::flag_only, .commands = "run",
     .help = "List what would run and what would be skipped, and run nothing"},
    {.name = "checkpoint", .placeholder = "FILE", .scope = Scope::command, .commands = "run",
     .help = "Skip the commands that this file says have succeeded, and add those that do"},
    {.name = "output", .placeholder = "FOLDER", .scope = Scope::command, .commands = "run",
     .default_value = "weft-output",
     .help = "Where each run gets a folder for what its commands print"},
    {.name = "shell", .placeholder = "PROGRAM", .scope = Scope::command, .commands = "run",
     .default_value = "/bin/sh",
     .help = "The shell that runs each command, with -c"},
});
// clang-format on

}  // namespace

bool SettingSpec::is_taken_by(std::string_view command) const {
  return std::ranges::count(split(commands, ' '), command) != 0;
}

std::string SettingSpec::field_name() const {
  std::string text{name};
  std::ranges::replace(text, '-', '_');
  return text;
}

std::string SettingSpec::variable_name() const {
  std::string text = "WEFT_" + field_name();
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

std::string_view SettingSpec::value_name() const {
  if (!placeholder.empty()) return placeholder;
  switch (kind) {
    case Kind::name:
      return "NAME";
    case Kind::integer:
      return "N";
    case Kind::integer_range:
      return "MIN:MAX";
    case Kind::bytes:
      return "BYTES";
    case Kind::duration:
    case Kind::timeout:
      return "DURATION";
    case Kind::ports:
      return "PORT";
    case Kind::resources:
      return "LIST";
    default:
      return {};
  }
}

std::string SettingSpec::description() const {
  std::string text{help};
  if (!default_value.empty() || !default_note.empty()) {
    const bool has_both = !default_value.empty() && !default_note.empty();
    text += fmt::format(" (default: {}{}{})", default_value, has_both ? ", " : "", default_note);
  }
  return kind == Kind::list ? text + ". May be repeated" : text;
}

std::span<const SettingSpec> all_settings() { return table; }

std::vector<const SettingSpec*> settings_of(std::string_view command) {
  std::vector<const SettingSpec*> taken;
  for (const SettingSpec& spec : table) {
    if (spec.is_taken_by(command)) taken.push_back(&spec);
  }
  return taken;
}

const SettingSpec& find_setting(std::string_view name, std::string_view command) {
  const SettingSpec* cluster_setting = nullptr;
  for (const SettingSpec& spec : table) {
    if (spec.name != name) continue;
    if (spec.is_taken_by(command)) return spec;
    if (spec.scope == Scope::cluster) cluster_setting = &spec;
  }
  WEFT_CHECK(cluster_setting != nullptr);
  return *cluster_setting;
}

}  // namespace weft::detail::launch
