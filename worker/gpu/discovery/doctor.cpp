#include "worker/gpu/discovery/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <weft/error.hpp>

#include "common/base/ranges.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/net/address.hpp"
#include "common/os/allocation.hpp"
#include "common/os/launch_detection.hpp"
#include "common/slurm/node_share.hpp"
#include "worker/gpu/discovery/discovery.hpp"
#include "worker/gpu/driver/kernel_image.hpp"
#include "worker/gpu/placement/placement.hpp"

namespace weft::detail::gpu {
namespace {

using Json = nlohmann::ordered_json;

/// The diagnosis as text and as JSON. Both forms are written side by side, so that they cannot drift apart.
struct Findings {
  std::string text;
  Json json = Json::object();
  std::vector<std::string> faults;
  std::vector<std::string> notes;

  void line(std::string_view label, std::string_view value) {
    text += fmt::format("{:<12}{}\n", label, printable(value, "\n            "));
  }
};

void describe_slurm(const slurm::LaunchInfo& launch_info, const slurm::GpuAllocation& allocation, Findings& report) {
  report.json["slurm"] = nullptr;
  if (launch_info.job_id.empty()) return report.line("Slurm", describe(launch_info.place));
  report.line("Slurm", fmt::format("job {}, {}{}, {}", launch_info.job_id,
                                   launch_info.node.empty() ? "" : fmt::format("on {}, ", launch_info.node),
                                   describe(launch_info.place), counted(allocation.count, "GPU")));
  if (launch_info.is_multi_rank()) {
    report.line("", fmt::format("rank {} of {}, with {} on this node", launch_info.rank, launch_info.size,
                                counted(launch_info.ranks_on_node, "rank")));
  }
  Json variables = Json::object();
  for (const char* name :
       {"SLURM_JOB_PARTITION", "SLURM_JOB_NODELIST", "SLURM_STEP_ID", "SLURM_NTASKS", "SLURM_CPUS_PER_TASK",
        "SLURM_CPUS_ON_NODE", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_JOB_GPUS",
        "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE", "SLURM_GPUS_PER_TASK"}) {
    if (const std::string value = launch_info.variables.text(name); !value.empty()) {
      variables[name] = value;
      report.line("", fmt::format("{}={}", name, value));
    }
  }
  report.json["slurm"] = {
      {"job", launch_info.job_id}, {"node", launch_info.node}, {"gpus", allocation.count}, {"variables", variables}};
  if (allocation.outside_steps) {
    report.notes.emplace_back(
        "this is salloc's shell, so the CPUs and memory above are not the job's. Run `srun weft doctor`.");
  }
}

void describe_resources(const Allocation& resources, std::uint64_t cpus_per_task, Findings& report) {
  report.line("CPUs", fmt::format("{} (from {}); may run on {}", resources.cpus, resources.cpus_source,
                                  format_ranges(resources.cpu_ids)));
  report.line("Memory", fmt::format("{} (from {})", format_bytes(resources.memory_bytes), resources.memory_source));
  report.json["cpus"] = {{"count", resources.cpus}, {"source", resources.cpus_source}, {"ids", resources.cpu_ids}};
  report.json["memory"] = {{"limit", resources.memory_bytes}, {"source", resources.memory_source}};
  if (std::cmp_greater(cpus_per_task, resources.cpus)) {
    report.notes.push_back(fmt::format(
        "the job asked for {0} CPUs a task, but this process has {1}. Use `srun --cpus-per-task={0}`, which srun does "
        "not always inherit, or `mpirun --bind-to none`.",
        cpus_per_task, resources.cpus));
  }
}

void describe_interfaces(Findings& report) {
  Json& list = report.json["interfaces"] = Json::array();
  try {
    for (const Interface& each : list_interfaces()) {
      const std::string addresses = each.addresses.empty() ? "no address" : joined(each.addresses);
      report.line(list.empty() ? "Interfaces" : "", fmt::format("{}: {}", each.name, each.up ? addresses : "down"));
      list.push_back({{"name", each.name}, {"up", each.up}, {"addresses", each.addresses}});
      if (each.name.starts_with("ib") && (!each.up || each.addresses.empty())) {
        report.notes.push_back(
            fmt::format("{0} is down or has no IP address, so --interface {0} cannot work. Name another.", each.name));
      }
    }
  } catch (const Error& error) {
    report.faults.emplace_back(error.what());
  }
}

const char* name_of(HealthStatus status) {
  switch (status) {
    case HealthStatus::healthy:
      return "healthy";
    case HealthStatus::faulty:
      return "faulty";
    case HealthStatus::taken:
      return "taken";
    case HealthStatus::untested:
      break;
  }
  return "untested";
}

/// Adds the GPU to the report, and returns its JSON entry so that the caller can add its health.
Json& describe_gpu(const GpuInfo& gpu, const Topology& topology, Findings& report) {
  const auto found = topology.near.find(gpu.pci_bus_id);
  const std::vector<int> near = found == topology.near.end() ? std::vector<int>{} : found->second;
  report.line("GPU", gpu.text());
  report.line("",
              fmt::format("{}{}; {}", format_bytes(gpu.memory_bytes), gpu.exclusive ? ", exclusive-process mode" : "",
                          near.empty() ? "locality unknown" : "near CPUs " + format_ranges(near)));
  return report.json["gpus"].emplace_back(Json{{"uuid", gpu.uuid},
                                               {"name", gpu.name},
                                               {"pci_bus_id", gpu.pci_bus_id},
                                               {"serial", gpu.serial},
                                               {"vbios", gpu.vbios},
                                               {"memory", gpu.memory_bytes},
                                               {"exclusive", gpu.exclusive},
                                               {"near_cpus", near},
                                               {"health", "not ours"}});
}

void describe_health(const Quarantine& quarantine, const Health& health, const CpuPlacement& placement, Json& entry,
                     Findings& report) {
  entry.update({{"health", name_of(health.status)}, {"reason", health.reason}, {"worker_cpus", placement.cpus}});
  report.line("", health.status == HealthStatus::healthy
                      ? "healthy; its worker would run on CPUs " + format_ranges(placement.cpus)
                      : name_of(health.status));
  if (health.burn_passes > 0) {
    entry["burn"] = {{"passes", health.burn_passes}, {"bytes", health.burned_bytes}};
    report.line("", fmt::format("burn test passed: {} of arithmetic, and {} of memory",
                                counted(health.burn_passes, "round"), format_bytes(health.burned_bytes)));
  }
  if (health.status == HealthStatus::faulty) {
    report.faults.push_back(quarantine.report());
  } else if (health.status != HealthStatus::healthy) {
    report.faults.push_back(fmt::format("{} cannot be used: {}", quarantine.gpu.text(), health.reason));
  }
}

void describe_kernels(const KernelStatus& kernels, Json& entry, Findings& report) {
  entry["array_kernels"] = {{"mode", kernels.compiler.empty() ? "interpreted" : "compiled"},
                            {"compiler", kernels.compiler},
                            {"problem", kernels.problem}};
  report.line("", kernels.compiler.empty() ? "array kernels are interpreted"
                                           : "array kernels are compiled by " + kernels.compiler);
  if (!kernels.problem.empty() && std::ranges::count(report.notes, kernels.problem) == 0)
    report.notes.push_back(kernels.problem);
}

void describe_gpus(const Prober& prober, Duration burn, const NodeSurvey& survey, const std::vector<int>& owned,
                   Findings& report) {
  const auto& [allocation, inventory] = survey;
  const Selection selection = select_gpus({}, allocation, inventory);
  report.line("CUDA", fmt::format("built {}; driver {}; CUDA_VISIBLE_DEVICES{}",
                                  toolkit_major() > 0 ? fmt::format("with CUDA {}", toolkit_major()) : "without CUDA",
                                  inventory.driver_version.empty() ? "not found" : inventory.driver_version,
                                  allocation.visible ? "=" + *allocation.visible : " is unset"));
  report.json["cuda"] = {{"toolkit", toolkit_major()},
                         {"driver", inventory.driver_version},
                         {"visible_devices", allocation.visible ? Json(*allocation.visible) : Json()}};
  report.json["gpus"] = Json::array();

  std::vector<std::string> ids(inventory.gpus.size());
  std::ranges::transform(inventory.gpus, ids.begin(), &GpuInfo::pci_bus_id);
  const Topology topology = ids.empty() ? Topology{} : load_topology(ids);
  const PlacementPlan plan = plan_placement({.owned = owned, .gpus = selection.own}, topology);
  const std::vector<Health> healths = prober.check(selection.own, burn);
  for (const GpuInfo& gpu : inventory.gpus) {
    Json& entry = describe_gpu(gpu, topology, report);
    const auto i = static_cast<std::size_t>(std::ranges::find(selection.own, gpu) - selection.own.begin());
    if (i == selection.own.size()) {
      report.line("", "not available to this process, so not checked");
      continue;
    }
    describe_health({allocation.node.empty() ? host_name() : allocation.node, gpu, healths[i].reason}, healths[i],
                    plan.gpu_workers[i], entry, report);
    if (healths[i].status == HealthStatus::healthy) describe_kernels(prober.try_compiler(gpu), entry, report);
  }

  const bool gpus_go_unused = allocation.job.empty() && !inventory.gpus.empty() && !inventory.unusable.empty();
  if (selection.refused || gpus_go_unused) {
    report.faults.push_back(selection.why_none);
  } else if (selection.own.empty() && burn > Duration::zero()) {
    report.faults.push_back("there is no GPU to burn: " + selection.why_none);
  } else {
    if (selection.own.empty()) report.line("GPUs", "none for this process: " + selection.why_none);
    report.notes.insert(report.notes.end(), selection.warnings.begin(), selection.warnings.end());
  }
  report.notes.insert(report.notes.end(), inventory.notes.begin(), inventory.notes.end());
  if (!plan.warning.empty()) report.notes.push_back(plan.warning);
  if (!selection.own.empty() && selection.own.size() < allocation.count) {
    report.notes.push_back(fmt::format(
        "the job has {} here ({}), and this process sees {}. That is right for one task of several; otherwise leave "
        "CUDA_VISIBLE_DEVICES as Slurm sets it.",
        counted(allocation.count, "GPU"), allocation.evidence, selection.own.size()));
  }
  if (!selection.own.empty() && allocation.count > 0 && !allocation.visible) {
    report.notes.push_back(fmt::format(
        "CUDA_VISIBLE_DEVICES is unset although the job has GPUs. weft finds them anyway, but other CUDA programs may "
        "take the wrong ones. `{}` sets it.",
        allocation.srun_line()));
  }
}

}  // namespace

Diagnosis doctor(const Prober& prober, Duration burn) {
  const slurm::LaunchInfo launch_info = slurm::detect_launch(prober.command.environment);
  const NodeSurvey survey = survey_node(prober, gpu_allocation(launch_info));
  const Allocation resources = detect_allocation(launch_info);
  Findings report;
  report.line("Host", host_name());
  report.json["host"] = host_name();
  describe_slurm(launch_info, survey.allocation, report);
  describe_resources(resources, node_share(launch_info).cpus_per_task, report);
  describe_interfaces(report);
  describe_gpus(prober, burn, survey, resources.cpu_ids, report);

  report.text += '\n';
  for (const std::string& note : report.notes) report.line("Note", note);
  for (const std::string& fault : report.faults) report.line("FAULT", fault);
  report.text += report.faults.empty() ? "No fault found.\n" : counted(report.faults.size(), "fault") + " found.\n";
  report.json.update({{"notes", report.notes}, {"faults", report.faults}});
  return {report.text, report.json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n', !report.faults.empty()};
}

}  // namespace weft::detail::gpu
