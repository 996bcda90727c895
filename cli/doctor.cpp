#include "worker/gpu/discovery/doctor.hpp"

#include <fmt/core.h>

#include "cli/subcommand.hpp"
#include "common/base/text.hpp"
#include "launch/config/gpu_plan.hpp"

namespace weft::detail::cli {
namespace {

int doctor(const Invocation& invocation) {
  const Duration burn = invocation.settings.duration("burn").value_or(Duration{});
  const gpu::Diagnosis diagnosis = gpu::doctor(launch::self_prober({"weft"}), burn);
  fmt::print("{}\n", trimmed(invocation.has("json") ? diagnosis.json : diagnosis.text));
  return diagnosis.fault ? 1 : 0;
}

const Subcommand::Registration registration{
    {.name = "doctor",
     .purpose = "Check the CPUs, memory, networks and GPUs that a job has",
     .details = "It shows what this process was granted and what it can use, explains each mismatch, and exits with 1 "
                "on a fault. Run it inside a job to see what a worker there would.",
     .examples = {{"This machine", "weft doctor"},
                  {"Look for a faulty GPU", "srun --nodelist=gn1 --gres=gpu:4 weft doctor --burn 1m"}},
     .run = doctor}};

}  // namespace
}  // namespace weft::detail::cli
