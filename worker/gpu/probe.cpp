#include "worker/gpu/probe.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "worker/gpu/context.hpp"
#include "worker/gpu/nvml.hpp"

namespace weft::detail::gpu {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Card, uuid, name, pci_bus_id, serial, vbios, memory_bytes, minor, exclusive)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Health, condition, reason, burn_passes, burned_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelStatus, compiler, problem)

namespace {

using Json = nlohmann::json;

constexpr const char* request_variable = "WEFT_GPU_PROBE";
// The program may print things of its own before it reaches us.
constexpr std::string_view mark = "weft-gpu-probe:";

/// Each step is told as it ends, so that what came before a hang or a crash is not lost.
void tell(const Json& fields) {
  fmt::print("\n{}{}\n", mark, fields.dump(-1, ' ', false, Json::error_handler_t::replace));
  std::fflush(stdout);
}

void serve_survey() {
  const Inventory inventory = nvml_inventory();
  tell({{"cards", inventory.cards}, {"driver", inventory.driver_version}, {"notes", inventory.notes}});
  try {
    tell({{"cuda", cuda_cards()}});
  } catch (const DriverUnusable& error) {
    tell({{"unusable", error.what()}});
  } catch (const CudaError& error) {
    tell({{"failure", error.what()}});
  }
}

struct Reply {
  Json fields = Json::object();
  std::string ending;  ///< How the process ended, to follow "it".

  /// Why the probe says nothing about the GPUs, if it never reached our code.
  [[nodiscard]] std::optional<std::string> false_start(const Command& command) const {
    if (fields.contains("started")) return std::nullopt;
    return fmt::format("the GPU probe did not start: {} {}. Call weft::init first in main.", command.program, ending);
  }
};

/// A process stuck inside the driver can outlive SIGKILL, so the thread that waits for it may have to be left behind.
CommandOutput run_or_abandon(Command command, Duration limit) {
  std::packaged_task<CommandOutput()> run{
      [command = std::move(command), limit] { return run_captured(command, limit); }};
  std::future<CommandOutput> result = run.get_future();
  std::thread runner{std::move(run)};
  if (result.wait_for(limit + std::chrono::seconds{5}) == std::future_status::ready) {
    runner.join();
    return result.get();
  }
  runner.detach();
  return {.wait_status = std::nullopt, .output = fmt::format(R"({}{{"started":true}})", mark), .errors = ""};
}

Reply ask(Command command, const Json& request, Duration limit) {
  command.environment[request_variable] = request.dump();
  Reply reply;
  try {
    const CommandOutput captured = run_or_abandon(std::move(command), limit);
    for (const std::string& line : split(captured.output, '\n')) {
      if (!line.starts_with(mark)) continue;
      const Json fields = Json::parse(line.substr(mark.size()), nullptr, false);
      if (fields.is_object()) reply.fields.update(fields);
    }
    reply.ending = captured.wait_status ? describe_exit(*captured.wait_status)
                                        : fmt::format("hung, and was stopped after {}", format_duration(limit));
    const std::string_view errors = trimmed(captured.errors);
    if (!errors.empty()) reply.ending += fmt::format(", saying \"{}\"", printable(shortened(errors, 400)));
  } catch (const Error& error) {
    reply.ending = fmt::format("could not be run: {}", error.what());
  }
  return reply;
}

/// Notes CUDA's order by NVML's names, and adds any card that only CUDA knows.
void merge(Inventory& inventory, const std::vector<Card>& seen_by_cuda) {
  std::vector<std::string>& order = inventory.cuda_order.emplace();
  for (const Card& card : seen_by_cuda) {
    const auto known =
        std::ranges::find_if(inventory.cards, [&](const Card& each) { return same_uuid(each.uuid, card.uuid); });
    order.push_back(known == inventory.cards.end() ? inventory.cards.emplace_back(card).uuid : known->uuid);
  }
}

Health check_one(Command command, const Card& card, Duration burn, Duration limit) {
  command.environment["CUDA_VISIBLE_DEVICES"] = card.uuid;
  // A burn finishes its round of checks after its time is up.
  const Reply reply = ask(command, {{"uuid", card.uuid}, {"burn", to_seconds(burn)}}, limit + 2 * burn);
  if (reply.fields.contains("health")) return reply.fields["health"].get<Health>();
  if (const auto reason = reply.false_start(command)) return {Condition::untested, *reason};
  return {Condition::faulty, fmt::format("the health check {}", reply.ending)};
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
  tell({{"started", true}});
  if (request.contains("uuid")) {
    tell({{"health", examine(request.value("uuid", ""), from_seconds(request.value("burn", 0.0)))}});
  } else if (request.contains("compile_for")) {
    tell({{"kernels", try_kernel_compiler(request.value("compile_for", ""))}});
  } else {
    serve_survey();
  }
  ::_exit(0);  // The program's own exit handlers expect that main has run.
}

Inventory Prober::survey() const {
  if (!driver_may_exist()) {
    return {.unusable =
                "there is no NVIDIA driver here: libcuda.so.1 was not found. Run on a GPU node; in a container, "
                "pass --nv or --gpus."};
  }
  const Reply reply = ask(command, Json::object(), limit);
  const Json& fields = reply.fields;
  Inventory inventory{.cards = fields.value("cards", std::vector<Card>{}),
                      .driver_version = fields.value("driver", ""),
                      .unusable = reply.false_start(command).value_or(fields.value("unusable", "")),
                      .notes = fields.value("notes", std::vector<std::string>{})};
  if (fields.contains("cuda")) {
    merge(inventory, fields["cuda"].get<std::vector<Card>>());
  } else if (inventory.unusable.empty()) {
    inventory.notes.push_back(fields.value("failure", fmt::format("listing the GPUs {}", reply.ending)));
  }
  std::ranges::stable_sort(inventory.cards, {}, &Card::pci_bus_id);
  return inventory;
}

std::vector<Health> Prober::check(const std::vector<Card>& cards, Duration burn) const {
  std::vector<std::future<Health>> probes;
  probes.reserve(cards.size());
  for (const Card& card : cards)
    probes.push_back(std::async(std::launch::async, check_one, command, card, burn, limit));
  std::vector<Health> healths;
  healths.reserve(cards.size());
  for (std::future<Health>& probe : probes) healths.push_back(probe.get());
  return healths;
}

KernelStatus Prober::try_compiler(const Card& card) const {
  Command on_card = command;
  on_card.environment["CUDA_VISIBLE_DEVICES"] = card.uuid;
  const Reply reply = ask(on_card, {{"compile_for", card.uuid}}, limit);
  if (reply.fields.contains("kernels")) return reply.fields["kernels"].get<KernelStatus>();
  return {.problem = fmt::format("the trial of NVRTC {}. Set WEFT_NVRTC to another toolkit, or to off.", reply.ending)};
}

}  // namespace weft::detail::gpu
