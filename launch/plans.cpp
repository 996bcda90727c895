#include "launch/plans.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/allocation.hpp"
#include "launch/gpu_plan.hpp"
#include "scheduler/dashboard/address.hpp"
#include "scheduler/dashboard/report.hpp"

namespace weft::detail {
namespace {

using namespace std::chrono_literals;

constexpr int max_workers = 4096;
constexpr int max_threads = 4096;
constexpr int max_processes_unasked = 32;

/// Zero and "off" mean no limit.
Duration limit(const Settings& settings, const std::string& name, Duration usual) {
  const Duration given = settings.duration(name).value_or(usual);
  return given == Duration{} ? forever : given;
}

std::string interface_host(const Settings& settings, const std::string& own_setting) {
  const std::optional<std::string> names = settings.text(settings.text(own_setting) ? own_setting : "interface");
  return names ? interface_address(*names) : "";
}

std::string worker_name(const Settings& settings, const slurm::Placement& placement, const std::string& usual) {
  const std::optional<std::string> name = settings.text("name");
  if (!name) return usual;
  if (name->size() > 200 || printable(*name) != *name)
    settings.reject("name", "a name has at most 200 bytes, and no control characters.");
  return placement.one_of_several() ? fmt::format("{}-{}", *name, placement.rank) : *name;
}

std::vector<gpu::Placement> place_cpu_workers(const Allocation& owned, int workers) {
  std::vector<gpu::Placement> places = gpu::plan_pinning({.owned = owned.cpu_ids, .cpu_workers = workers}).cpu_workers;
  for (int i = 0; i < workers; ++i) places[i].share = std::max(1, (owned.cpus + workers - 1 - i) / workers);
  return places;
}

/// The setting's text or none, once `check` has accepted it.
template <class Check>
std::string checked(const Settings& settings, const std::string& name, Check check) {
  const auto accept = [&](const std::string& text) {
    (void)check(text);
    return text;
  };
  return settings.parsed(name, accept).value_or("");
}

}  // namespace

Scheduler::Settings plan_scheduler(const Settings& settings) {
  Scheduler::Settings plan;
  plan.ports = settings.ports("port");
  plan.tls = settings.is_on("tls");
  plan.dashboard_address = checked(settings, "dashboard-address", dashboard::parse_address);
  plan.login_host = settings.text("login-host").value_or("");
  plan.report_file = checked(settings, "report", dashboard::check_report_path);
  plan.scheduler_file = settings.text("scheduler-file").value_or("");
  plan.checkpoint_file = settings.text("checkpoint").value_or("");
  plan.job = environment_variable("SLURM_JOB_ID").value_or("");
  plan.worker_ttl = limit(settings, "worker-ttl", plan.worker_ttl);
  if (plan.worker_ttl < 100ms)
    settings.reject("worker-ttl", "it must be at least 100ms, or healthy workers would be dropped.");
  plan.idle_timeout = settings.duration("idle-timeout").value_or(Duration{});
  plan.no_workers_timeout = limit(settings, "no-workers-timeout", plan.no_workers_timeout);
  plan.host = settings.text("host") ? *settings.text("host") : interface_host(settings, "scheduler-interface");
  return plan;
}

ConnectOptions plan_destination(const Settings& settings) {
  return {.file = settings.text("scheduler-file").value_or(""), .patience = limit(settings, "death-timeout", 5min)};
}

Lifetime plan_lifetime(const Settings& settings) {
  Lifetime lifetime{settings.duration("lifetime"), true, settings.duration("drain-margin")};
  if (lifetime.length == Duration{}) lifetime.length.reset();
  if (lifetime.length && lifetime.drain_margin >= lifetime.length)
    settings.reject("drain-margin", "it must be shorter than the lifetime.");
  return lifetime;
}

Supervisor::Settings plan_workers(const Settings& settings, const slurm::Placement& placement,
                                  const WorkerDefaults& defaults) {
  const std::optional<int> given_workers = settings.count("nworkers", 1, max_workers);
  const std::optional<int> given_threads = settings.count("nthreads", 1, max_threads);
  const std::optional<std::uint64_t> given_memory = settings.bytes("memory-limit");
  const std::string name = worker_name(settings, placement, defaults.name);
  ResourceSet capacity;
  settings.add_resources("resources", capacity);

  Supervisor::Settings plan{};
  plan.data_ports = settings.ports("worker-port");
  plan.start_limit = limit(settings, "death-timeout", 5min);
  plan.drain_limit = settings.duration("drain-margin").value_or(plan.drain_limit);
  plan.job = placement.job_id;
  plan.enforce_memory_limit = given_memory.value_or(0) != 0;
  plan.data_host = interface_host(settings, "worker-interface");
  plan.device_memory_limit = settings.bytes("device-memory-limit").value_or(0);
  plan.local_directory = settings.text("local-directory").value_or("");
  plan.protocol = settings.text("protocol").value_or("auto");
  if (plan.protocol != "auto" && plan.protocol != "tcp" && plan.protocol != "ucx")
    settings.reject("protocol", fmt::format("'{}' is not auto, tcp or ucx.", shortened(plan.protocol, 80)));

  plan.prober = own_prober(defaults.arguments);
  const auto found =
      std::make_shared<const gpu::Discovery>(find_cards(settings, placement, plan.prober, defaults.forms_cluster));
  plan.claims = found;
  plan.quarantined = found->quarantined;
  if (found->refused) {
    plan.refusal = found->why_none;
    return plan;
  }

  undo_default_mpirun_pinning(placement.ranks_on_node);
  const Allocation owned = detect_allocation(placement.ranks_on_node);
  const int usual_workers = !defaults.many_processes ? 1
                            : given_threads          ? owned.cpus / *given_threads
                                                     : std::min(owned.cpus, max_processes_unasked);
  const std::vector<gpu::Placement> places =
      found->cards.empty() ? place_cpu_workers(owned, given_workers.value_or(std::max(1, usual_workers)))
                           : place_around_cards(*found, owned, placement, given_workers);
  const int workers = static_cast<int>(places.size());
  const std::uint64_t share = owned.memory_bytes / static_cast<std::uint64_t>(workers);
  capacity.memory = plan.enforce_memory_limit ? std::min(*given_memory, share) : share;
  std::string memory_source = plan.enforce_memory_limit ? "as asked" : "its share by " + owned.memory_source;
  if (plan.enforce_memory_limit && *given_memory > share) {
    log::warning("{} of {} bytes each would pass the {} bytes that this process has by {}. Each gets {} bytes.",
                 counted(workers, "worker"), *given_memory, owned.memory_bytes, owned.memory_source, share);
    memory_source = "lowered to its share by " + owned.memory_source;
  }

  for (int i = 0; i < workers; ++i) {
    const bool bare_name = workers == 1 && !(defaults.many_processes && name == defaults.name);
    SeatPlan& seat = plan.seats.emplace_back(
        SeatPlan{.name = bare_name ? name : fmt::format("{}-{}", name, i), .capacity = capacity, .place = places[i]});
    seat.capacity.cpus = static_cast<std::uint32_t>(given_threads.value_or(seat.place.share));
    if (std::cmp_less(i, found->cards.size())) {
      seat.card = found->cards[i];
      seat.capacity.gpus = 1;
    }
    // A CPU worker is shown no card: each belongs to another worker, or is broken.
    if (!found->cards.empty() || !found->quarantined.empty())
      seat.variables["CUDA_VISIBLE_DEVICES"] = seat.card ? seat.card->uuid : "";
    log::info("worker {} has {} ({}) and {} of memory ({} bytes, {}){}", seat.name, counted(seat.capacity.cpus, "slot"),
              given_threads ? "as asked"
                            : fmt::format("its share of {} by {}", counted(owned.cpus, "CPU"), owned.cpus_source),
              format_bytes(capacity.memory), capacity.memory, memory_source,
              seat.card ? ", and the GPU " + seat.card->text() : "");
  }
  return plan;
}

}  // namespace weft::detail
