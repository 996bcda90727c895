#include "launch/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/process.hpp"

namespace weft::detail {
namespace {

constexpr auto settings_table = std::to_array<SettingInfo>({
    {"scheduler-file", "FILE", for_anyone, "The file with the scheduler's address and token"},
    {"host", "HOST", for_scheduler, "The address to listen on (default: every interface)"},
    {"port", "PORT", for_scheduler, "The port to listen on, or a range such as 9000:9010 (default: any)"},
    {"interface", "NAMES", for_scheduler | for_worker,
     "The network interface to use, or a list of preferences such as ib0,eth0"},
    {"scheduler-interface", "NAMES", for_scheduler, "The same, for the scheduler alone"},
    {"worker-interface", "NAMES", for_worker | for_jobs, "The same, for workers alone"},
    {"dashboard-address", "HOST:PORT", for_scheduler,
     "Where the dashboard listens, or off (default: port 8787, or any if that is taken)"},
    {"login-host", "HOST", for_scheduler, "The host that the dashboard's ssh line goes through (default: a guess)"},
    {"report", "FILE", for_scheduler, "Write the dashboard to this HTML file at shutdown"},
    {"idle-timeout", "DURATION", for_scheduler, "Shut down after this long without tasks (default: off)"},
    {"worker-ttl", "DURATION", for_scheduler, "Drop a worker that is silent for this long (default: 30s)"},
    {"no-workers-timeout", "DURATION", for_scheduler,
     "Fail a task that no worker could take for this long (default: 10m)"},
    {"checkpoint", "FILE", for_scheduler, "Keep the results of durable tasks in this file, and reuse those in it"},
    {"tls", "", for_scheduler, "Encrypt every connection, with a key from the token"},
    {"program", "PATH", for_worker, "The program to serve tasks of (default: that of the client)"},
    {"nworkers", "N", for_worker, "The number of worker processes (default: 1, or one for each GPU)"},
    {"nthreads", "N", for_worker, "The slots of each (default: its share of the CPUs)"},
    {"memory-limit", "BYTES", for_worker, "The memory of each, such as 4GiB (default: its share of the memory)"},
    {"local-directory", "FOLDER", for_worker | for_jobs,
     "Where values go that do not fit in memory (default: the node's scratch disk)"},
    {"protocol", "auto|tcp|ucx", for_worker | for_jobs,
     "How large values travel (default: auto, UCX where it beats TCP)"},
    {"gpus", "auto|none|LIST", for_worker | for_jobs,
     "The GPUs that get a worker each, by number or UUID (default: auto, all that the job owns)"},
    {"device-memory-limit", "BYTES", for_worker | for_jobs,
     "Move DeviceBuffers to the host past this much of a GPU's memory (default: 80% of what is free)"},
    {"resources", "LIST", for_worker | for_jobs, "What each offers to tasks, such as licence=2,db=1"},
    {"name", "NAME", for_worker, "The worker's name. Several get -0, -1 and so on"},
    {"death-timeout", "DURATION", for_worker | for_jobs, "Exit after this long without a scheduler (default: 5m)"},
    {"worker-port", "PORT", for_worker | for_jobs,
     "The workers' data port, or a range such as 9000:9010 (default: any)"},
    {"lifetime", "DURATION", for_worker | for_jobs,
     "Hand over and exit by the end of this time (default: by the end of the Slurm job)"},
    {"drain-margin", "DURATION", for_worker | for_jobs,
     "Start to hand over this long before the end (default: 5m, or a fifth of a short life)"},
    {"queue", "NAMES", for_jobs, "The partition, or several with commas (default: Slurm's)"},
    {"account", "NAME", for_jobs, "The account to bill"},
    {"cores", "N", for_jobs, "The cores of each job (default: 1)"},
    {"processes", "N", for_jobs, "The workers that share them (default: 1, or one for each GPU)"},
    {"memory", "BYTES", for_jobs, "The memory of each job, such as 64GiB (default: the partition's)"},
    {"walltime", "DURATION", for_jobs, "The time limit of each job (default: 30m)"},
    {"gres", "GRES", for_jobs, "Generic resources of each job, such as gpu:a100:4"},
    {"job-extra-directives", "OPTION...", for_jobs, "An option for sbatch, such as --qos=long"},
    {"job-directives-skip", "OPTION...", for_jobs, "A directive to leave out, such as --mem"},
    {"job-script-prologue", "LINE...", for_jobs, "A line of bash to run before the workers start"},
    {"log-directory", "FOLDER", for_jobs, "Where the jobs' logs go (default: weft-logs)"},
    {"job-idle-timeout", "DURATION", for_jobs,
     "When adapting, give up a job that is idle for this long (default: 30s)"},
});

std::string respelled(std::string name, bool upper) {
  for (char& c : name) c = c == '-' ? '_' : upper ? static_cast<char>(std::toupper(c)) : c;
  return name;
}

std::string variable_for(const std::string& name) { return "WEFT_" + respelled(name, true); }

}  // namespace

std::span<const SettingInfo> all_settings() { return settings_table; }

Settings::Settings(const Options& options) : from_options_{true} {
  std::vector<std::string> resources;
  resources.reserve(options.resources.size());
  for (const auto& [name, amount] : options.resources) resources.push_back(fmt::format("{}={}", name, amount));
  given_ = {{"scheduler-file", options.scheduler_file.text},
            {"host", options.host.text},
            {"port", options.port.text},
            {"interface", options.interface.text},
            {"idle-timeout", options.idle_timeout.text},
            {"worker-ttl", options.worker_ttl.text},
            {"no-workers-timeout", options.no_workers_timeout.text},
            {"dashboard-address", options.dashboard_address.text},
            {"login-host", options.login_host.text},
            {"report", options.report.text},
            {"checkpoint", options.checkpoint.text},
            {"local-directory", options.local_directory.text},
            {"protocol", options.protocol.text},
            {"tls", options.tls.text},
            {"nworkers", options.nworkers.text},
            {"nthreads", options.nthreads.text},
            {"memory-limit", options.memory_limit.text},
            {"gpus", options.gpus.text},
            {"device-memory-limit", options.device_memory_limit.text},
            {"resources", joined(resources, ",")},
            {"name", options.name.text},
            {"death-timeout", options.death_timeout.text},
            {"worker-port", options.worker_port.text},
            {"scheduler-interface", options.scheduler_interface.text},
            {"worker-interface", options.worker_interface.text},
            {"lifetime", options.lifetime.text},
            {"drain-margin", options.drain_margin.text},
            {"queue", options.queue.text},
            {"account", options.account.text},
            {"cores", options.cores.text},
            {"processes", options.processes.text},
            {"memory", options.memory.text},
            {"walltime", options.walltime.text},
            {"gres", options.gres.text},
            {"log-directory", options.log_directory.text},
            {"job-idle-timeout", options.job_idle_timeout.text},
            {"job-extra-directives", joined(options.job_extra_directives, "\n")},
            {"job-directives-skip", joined(options.job_directives_skip, "\n")},
            {"job-script-prologue", joined(options.job_script_prologue, "\n")}};
  std::erase_if(given_, [](const auto& entry) { return entry.second.empty(); });
}

std::optional<std::string> Settings::text(const std::string& name) const {
  const auto found = given_.find(name);
  if (found == given_.end()) return environment_variable(variable_for(name).c_str());
  if (found->second.empty()) reject(name, "it is empty. Give it a value, or leave it out.");
  return found->second;
}

std::vector<std::string> Settings::lines(const std::string& name) const { return split(text(name).value_or(""), '\n'); }

void Settings::reject(const std::string& name, const std::string& why) const {
  const std::string source = !given_.contains(name) ? variable_for(name)
                             : from_options_        ? "Options::" + respelled(name, false)
                                                    : "--" + name;
  throw UsageError{fmt::format("{}: {}", source, why)};
}

std::optional<int> Settings::count(const std::string& name, int least, int most) const {
  if (text(name) == "auto") return std::nullopt;
  return parsed(name, [&](const std::string& value) {
    const std::optional<int> number = whole_integer<int>(trimmed(value));
    if (number && *number >= least && *number <= most) return *number;
    throw Error{fmt::format("'{}' is not a whole number from {} to {}.", shortened(value, 80), least, most)};
  });
}

std::optional<std::uint64_t> Settings::bytes(const std::string& name) const {
  return text(name) == "auto" ? std::nullopt : parsed(name, parse_bytes);
}

std::optional<Duration> Settings::duration(const std::string& name) const {
  return text(name) == "off" ? Duration{} : parsed(name, parse_duration);
}

bool Settings::is_on(const std::string& name) const {
  const auto parse = [](const std::string& value) {
    if (value == "1" || value == "true" || value == "on" || value == "yes") return true;
    if (value == "0" || value == "false" || value == "off" || value == "no") return false;
    throw Error{fmt::format("'{}' is neither 1 nor 0.", shortened(value, 80))};
  };
  return parsed(name, parse).value_or(false);
}

PortRange Settings::ports(const std::string& name) const {
  return parsed(name, PortRange::parse).value_or(PortRange{});
}

void Settings::add_resources(const std::string& name, ResourceSet& capacity) const {
  (void)parsed(name, [&](std::string list) {
    std::replace(list.begin(), list.end(), ' ', ',');
    for (const std::string& item : split(list, ',')) {
      const std::size_t equals = std::min(item.find('='), item.size() - 1);
      double amount = 0;
      const auto [end, error] = std::from_chars(item.data() + equals + 1, item.data() + item.size(), amount);
      if (error != std::errc{} || end != item.data() + item.size()) {
        throw Error{fmt::format("'{}' is not NAME=AMOUNT. Write them as in licence=2,db=1.", shortened(item, 80))};
      }
      capacity.set_resource(item.substr(0, equals), amount);
    }
    return true;
  });
}

}  // namespace weft::detail
