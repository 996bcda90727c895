#include "worker/gpu/doctor.hpp"

#include <fmt/core.h>

#include "cli/subcommand.hpp"
#include "common/base/text.hpp"
#include "launch/gpu_plan.hpp"

namespace weft::detail::command {
namespace {

int doctor(const Invocation& call) {
  const Duration burn = call.has("burn") ? call.settings.duration("burn").value_or(Duration{}) : Duration{};
  const gpu::Diagnosis diagnosis = gpu::doctor(own_prober({"weft"}), burn);
  fmt::print("{}\n", trimmed(call.has("json") ? diagnosis.json : diagnosis.text));
  return diagnosis.fault ? 1 : 0;
}

const Subcommand::Entry entry{
    {.name = "doctor",
     .purpose = "Check the CPUs, memory, networks and GPUs that a job has",
     .details = "It shows what this process was granted and what it can use, explains each mismatch, and exits with 1 "
                "on a fault. Run it inside a job to see what a worker there would.",
     .examples = {{"This machine", "weft doctor"},
                  {"Look for a broken card", "srun --nodelist=gn1 --gres=gpu:4 weft doctor --burn 1m"}},
     .flags = {{"json", "", 0, "Print JSON"},
               {"burn", "DURATION", 0, "Also work each GPU's arithmetic and memory for this long, and check them"}},
     .run = doctor}};

}  // namespace
}  // namespace weft::detail::command
