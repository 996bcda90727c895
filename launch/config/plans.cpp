#include "launch/config/plans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/allocation.hpp"
#include "common/os/launch_detection.hpp"
#include "launch/config/gpu_plan.hpp"

namespace weft::detail::launch {
namespace {

/// By default a local cluster has one worker process for each CPU, but no more than this.
constexpr int max_default_processes = 32;

/// The address of the interface that `specific_setting` names, or else --interface. Empty if neither is given.
std::string interface_host(const Settings& settings, const std::string& specific_setting) {
  const std::optional<std::string> names =
      settings.given(settings.given(specific_setting) ? specific_setting : "interface");
  return names ? interface_address(*names) : "";
}

std::string worker_name(const Settings& settings, const slurm::LaunchInfo& launch_info,
                        const std::string& default_name) {
  const std::string name = settings.text("name");
  if (name.empty()) return default_name;
  return launch_info.is_multi_rank() ? fmt::format("{}-{}", name, launch_info.rank) : name;
}

std::vector<gpu::CpuPlacement> place_cpu_workers(const Allocation& owned, int workers) {
  std::vector<gpu::CpuPlacement> places =
      gpu::plan_placement({.owned = owned.cpu_ids, .cpu_workers = workers}).cpu_workers;
  for (int i = 0; i < workers; ++i) places[i].share = std::max(1, (owned.cpus + workers - 1 - i) / workers);
  return places;
}

}  // namespace

scheduler::Scheduler::Settings plan_scheduler(const Settings& settings) {
  scheduler::Scheduler::Settings plan;
  plan.ports = settings.ports("port");
  plan.tls = settings.toggle("tls");
  plan.dashboard_address = settings.text("dashboard-address");
  plan.login_host = settings.text("login-host");
  plan.report_file = settings.text("report");
  plan.trace_file = settings.text("trace");
  plan.scheduler_file = settings.text("scheduler-file");
  plan.checkpoint_file = settings.text("checkpoint");
  plan.local_directory = settings.text("local-directory");
  plan.job = slurm::detect_job_id();
  plan.worker_ttl = settings.timeout("worker-ttl");
  plan.idle_timeout = settings.duration("idle-timeout").value();
  plan.no_workers_timeout = settings.timeout("no-workers-timeout");
  plan.host = settings.given("host") ? settings.text("host") : interface_host(settings, "scheduler-interface");
  return plan;
}

ConnectOptions plan_destination(const Settings& settings) {
  return {.file = settings.text("scheduler-file"), .connect_timeout = settings.timeout("death-timeout")};
}

Lifetime plan_lifetime(const Settings& settings) {
  Lifetime lifetime{settings.duration("lifetime"), true, settings.duration("drain-margin")};
  if (lifetime.length == Duration{}) lifetime.length.reset();
  if (lifetime.length && lifetime.drain_margin >= lifetime.length)
    settings.reject("drain-margin", "it must be shorter than the lifetime.");
  return lifetime;
}

supervisor::Supervisor::Settings plan_workers(const Settings& settings, const slurm::LaunchInfo& launch_info,
                                              const WorkerDefaults& defaults) {
  const std::optional<int> given_workers = settings.integer("nworkers");
  const std::optional<int> given_threads = settings.integer("nthreads");
  const std::optional<std::uint64_t> given_memory = settings.bytes("memory-limit");
  const std::string name = worker_name(settings, launch_info, defaults.name);
  ResourceSet capacity;
  settings.add_resources("resources", capacity);

  supervisor::Supervisor::Settings plan{};
  plan.data_ports = settings.ports("worker-port");
  plan.start_limit = settings.timeout("death-timeout");
  plan.drain_limit = settings.duration("drain-margin").value_or(plan.drain_limit);
  plan.job = launch_info.job_id;
  plan.enforce_memory_limit = given_memory.value_or(0) != 0;
  plan.data_host = interface_host(settings, "worker-interface");
  plan.device_memory_limit = settings.bytes("device-memory-limit").value_or(0);
  plan.local_directory = settings.text("local-directory");
  plan.protocol = settings.text("protocol");

  plan.prober = self_prober(defaults.arguments);
  const auto found =
      std::make_shared<const gpu::Discovery>(find_gpus(settings, launch_info, plan.prober, defaults.forms_cluster));
  plan.claims = found;
  plan.quarantined = found->quarantined;
  if (found->refused) {
    plan.refusal = found->why_none;
    return plan;
  }

  undo_default_mpirun_pinning(launch_info);
  const Allocation owned = detect_allocation(launch_info);
  const int default_workers = !defaults.process_per_cpu ? 1
                              : given_threads           ? owned.cpus / *given_threads
                                                        : std::min(owned.cpus, max_default_processes);
  const std::vector<gpu::CpuPlacement> places =
      found->gpus.empty() ? place_cpu_workers(owned, given_workers.value_or(std::max(1, default_workers)))
                          : place_gpu_workers(*found, owned, launch_info, given_workers);
  const int workers = static_cast<int>(places.size());
  const std::uint64_t share = owned.memory_bytes / static_cast<std::uint64_t>(workers);
  capacity.memory = plan.enforce_memory_limit ? std::min(*given_memory, share) : share;
  std::string memory_source = plan.enforce_memory_limit ? "as asked" : "its share by " + owned.memory_source;
  if (plan.enforce_memory_limit && *given_memory > share) {
    log::warning("{} of {} bytes each would exceed the {} bytes that this process has by {}. Each gets {} bytes.",
                 counted(workers, "worker"), *given_memory, owned.memory_bytes, owned.memory_source, share);
    memory_source = "lowered to its share by " + owned.memory_source;
  }

  for (int i = 0; i < workers; ++i) {
    const bool bare_name = workers == 1 && !(defaults.process_per_cpu && name == defaults.name);
    supervisor::WorkerPlan& spec = plan.workers.emplace_back(supervisor::WorkerPlan{
        .name = bare_name ? name : fmt::format("{}-{}", name, i), .capacity = capacity, .place = places[i]});
    spec.capacity.cpus = static_cast<std::uint32_t>(given_threads.value_or(spec.place.share));
    if (std::cmp_less(i, found->gpus.size())) {
      spec.gpu = found->gpus[i];
      spec.capacity.gpus = 1;
    }
    // A CPU worker sees no GPU, since each GPU belongs to another worker or is faulty.
    if (!found->gpus.empty() || !found->quarantined.empty())
      spec.variables["CUDA_VISIBLE_DEVICES"] = spec.gpu ? spec.gpu->uuid : "";
    log::info("worker {} has {} ({}) and {} of memory ({} bytes, {}){}", spec.name, counted(spec.capacity.cpus, "slot"),
              given_threads ? "as asked"
                            : fmt::format("its share of {} by {}", counted(owned.cpus, "CPU"), owned.cpus_source),
              format_bytes(capacity.memory), capacity.memory, memory_source,
              spec.gpu ? ", and the GPU " + spec.gpu->text() : "");
  }
  return plan;
}

}  // namespace weft::detail::launch
