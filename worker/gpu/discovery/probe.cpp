#include "worker/gpu/discovery/probe.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "worker/gpu/driver/context.hpp"
#include "worker/gpu/driver/nvml.hpp"

namespace weft::detail::gpu {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuInfo, uuid, name, pci_bus_id, serial, vbios, memory_bytes, minor, exclusive)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Health, status, reason, burn_passes, burned_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelStatus, compiler, problem)

namespace {

using Json = nlohmann::json;

constexpr const char* request_variable = "WEFT_GPU_PROBE";
// Marks the lines of a probe's reply, since the user's program may print other lines before it calls weft::init.
constexpr std::string_view reply_prefix = "weft-gpu-probe:";

/// Prints part of the reply. Each step prints its part as it ends, so a later hang or crash does not lose it.
void print_reply(const Json& fields) {
  fmt::print("\n{}{}\n", reply_prefix, fields.dump(-1, ' ', false, Json::error_handler_t::replace));
  std::fflush(stdout);
}

void serve_survey() {
  const Inventory inventory = nvml_inventory();
  print_reply({{"gpus", inventory.gpus}, {"driver", inventory.driver_version}, {"notes", inventory.notes}});
  try {
    print_reply({{"cuda", cuda_gpus()}});
  } catch (const DriverUnusable& error) {
    print_reply({{"unusable", error.what()}});
  } catch (const CudaError& error) {
    print_reply({{"failure", error.what()}});
  }
}

struct Reply {
  Json fields = Json::object();
  std::string outcome;  ///< How the probe process ended, such as "exited with status 2".

  /// Returns the reason if the probe never reached `serve_probe_if_asked`, and therefore says nothing about the GPUs.
  [[nodiscard]] std::optional<std::string> startup_failure(const Command& command) const {
    if (fields.contains("started")) return std::nullopt;
    return fmt::format("the GPU probe did not start: {} {}. Call weft::init first in main.", command.program, outcome);
  }
};

/// Runs the command with a timeout. A process that is stuck in the driver can survive SIGKILL, and then the thread that
/// waits for it is detached.
CommandOutput run_or_abandon(Command command, Duration timeout) {
  std::packaged_task<CommandOutput()> run{
      [command = std::move(command), timeout] { return run_captured(command, timeout); }};
  std::future<CommandOutput> result = run.get_future();
  std::thread runner{std::move(run)};
  if (result.wait_for(timeout + std::chrono::seconds{5}) == std::future_status::ready) {
    runner.join();
    return result.get();
  }
  runner.detach();
  return {.wait_status = std::nullopt, .output = fmt::format(R"({}{{"started":true}})", reply_prefix), .errors = ""};
}

Reply run_probe(Command command, const Json& request, Duration timeout) {
  command.environment[request_variable] = request.dump();
  Reply reply;
  try {
    const CommandOutput captured = run_or_abandon(std::move(command), timeout);
    for (const std::string& line : split(captured.output, '\n')) {
      if (!line.starts_with(reply_prefix)) continue;
      const Json fields = Json::parse(line.substr(reply_prefix.size()), nullptr, false);
      if (fields.is_object()) reply.fields.update(fields);
    }
    reply.outcome = captured.wait_status ? describe_exit(*captured.wait_status)
                                         : fmt::format("hung, and was stopped after {}", format_duration(timeout));
    const std::string_view errors = trimmed(captured.errors);
    if (!errors.empty()) reply.outcome += fmt::format(", saying \"{}\"", printable(shortened(errors, 400)));
  } catch (const Error& error) {
    reply.outcome = fmt::format("could not be run: {}", error.what());
  }
  return reply;
}

/// Records CUDA's device order, using the UUIDs that NVML reported, and adds any GPU that only CUDA knows.
void merge_cuda_devices(Inventory& inventory, const std::vector<GpuInfo>& seen_by_cuda) {
  std::vector<std::string>& order = inventory.cuda_order.emplace();
  for (const GpuInfo& gpu : seen_by_cuda) {
    const auto known =
        std::ranges::find_if(inventory.gpus, [&](const GpuInfo& each) { return same_uuid(each.uuid, gpu.uuid); });
    order.push_back(known == inventory.gpus.end() ? inventory.gpus.emplace_back(gpu).uuid : known->uuid);
  }
}

Health check_one(Command command, const GpuInfo& gpu, Duration burn, Duration timeout) {
  command.environment["CUDA_VISIBLE_DEVICES"] = gpu.uuid;
  // The timeout is extended, since a stress test finishes its round of checks after its time is up.
  const Reply reply = run_probe(command, {{"uuid", gpu.uuid}, {"burn", to_seconds(burn)}}, timeout + 2 * burn);
  if (reply.fields.contains("health")) return reply.fields["health"].get<Health>();
  if (const auto reason = reply.startup_failure(command)) return {HealthStatus::untested, *reason};
  return {HealthStatus::faulty, fmt::format("the health check {}", reply.outcome)};
}

}  // namespace

void serve_probe_if_asked() {
  const std::optional<std::string> text = environment_variable(request_variable);
  if (!text) return;
  const Json request = Json::parse(*text, nullptr, false);
  if (!request.is_object()) {
    fmt::print(stderr, "{} is set to \"{}\", but only weft may set it. Unset it.\n", request_variable,
               printable(*text));
    ::_exit(2);
  }
  print_reply({{"started", true}});
  if (request.contains("uuid")) {
    print_reply({{"health", run_health_check(request.value("uuid", ""), from_seconds(request.value("burn", 0.0)))}});
  } else if (request.contains("compile_for")) {
    print_reply({{"kernels", try_kernel_compiler(request.value("compile_for", ""))}});
  } else {
    serve_survey();
  }
  ::_exit(0);  // Skip the program's exit handlers, which assume that main has run.
}

Inventory Prober::survey() const {
  if (!driver_may_exist()) {
    return {.unusable =
                "there is no NVIDIA driver here: libcuda.so.1 was not found. Run on a GPU node; in a container, "
                "pass --nv or --gpus."};
  }
  const Reply reply = run_probe(command, Json::object(), timeout);
  const Json& fields = reply.fields;
  Inventory inventory{.gpus = fields.value("gpus", std::vector<GpuInfo>{}),
                      .driver_version = fields.value("driver", ""),
                      .unusable = reply.startup_failure(command).value_or(fields.value("unusable", "")),
                      .notes = fields.value("notes", std::vector<std::string>{})};
  if (fields.contains("cuda")) {
    merge_cuda_devices(inventory, fields["cuda"].get<std::vector<GpuInfo>>());
  } else if (inventory.unusable.empty()) {
    inventory.notes.push_back(fields.value("failure", fmt::format("listing the GPUs {}", reply.outcome)));
  }
  std::ranges::stable_sort(inventory.gpus, {}, &GpuInfo::pci_bus_id);
  return inventory;
}

std::vector<Health> Prober::check(const std::vector<GpuInfo>& gpus, Duration burn) const {
  std::vector<std::future<Health>> probes;
  probes.reserve(gpus.size());
  for (const GpuInfo& gpu : gpus)
    probes.push_back(std::async(std::launch::async, check_one, command, gpu, burn, timeout));
  std::vector<Health> healths;
  healths.reserve(gpus.size());
  for (std::future<Health>& probe : probes) healths.push_back(probe.get());
  return healths;
}

KernelStatus Prober::try_compiler(const GpuInfo& gpu) const {
  Command on_device = command;
  on_device.environment["CUDA_VISIBLE_DEVICES"] = gpu.uuid;
  const Reply reply = run_probe(on_device, {{"compile_for", gpu.uuid}}, timeout);
  if (reply.fields.contains("kernels")) return reply.fields["kernels"].get<KernelStatus>();
  return {.problem =
              fmt::format("the trial of NVRTC {}. Set WEFT_NVRTC to another toolkit, or to off.", reply.outcome)};
}

}  // namespace weft::detail::gpu
