// `weft worker`.

#include <fmt/core.h>

#include "cli/subcommand.hpp"
#include "common/os/process.hpp"
#include "launch/plans.hpp"
#include "launch/serve.hpp"

namespace weft::detail::command {
namespace {

int worker(const Invocation& call) {
  const Settings& settings = call.settings;
  const std::vector<std::string>& program_arguments = call.arguments;
  call.scheduler_file();
  const std::optional<std::string> program = settings.text("program");
  if (!program && !program_arguments.empty())
    throw UsageError{"arguments were given, but no --program to pass them to."};
  const Lifetime lifetime = plan_lifetime(settings);

  const slurm::Placement placement = slurm::detect_placement();
  Supervisor::Settings plan =
      plan_workers(settings, placement, {.name = fmt::format("{}-{}", host_name(), ::getpid())});
  plan.destination = plan_destination(settings);
  plan.destination.silence_limit = plan.destination.patience;
  if (!plan.refusal.empty()) {
    if (plan.quarantined.empty()) throw Error{plan.refusal};
    // A scheduler that hears of the broken cards keeps its next jobs off this node, but is not worth a long wait.
    plan.destination.patience = std::min<Duration>(plan.destination.patience, std::chrono::seconds{3});
  }
  if (program) {
    std::vector<std::string> arguments{*program};
    arguments.insert(arguments.end(), program_arguments.begin(), program_arguments.end());
    plan.program = std::make_shared<const Program>(*program, std::move(arguments));
  }
  return supervise(std::move(plan), lifetime);
}

const Subcommand::Entry entry{
    {.name = "worker",
     .purpose = "Run workers, and restart them when they die",
     .arguments = "[-- ARGUMENT...]",
     .details = "It needs --scheduler-file. The workers run the program of whichever client is being served, or else "
                "--program, which gets the ARGUMENTs.",
     .examples = {{"One on each rank of a job", "srun weft worker --scheduler-file cluster.json"},
                  {"Four, for one program", "weft worker --scheduler-file cluster.json --program ./app --nworkers 4"}},
     .audience = for_worker | for_anyone,
     .run = worker}};

}  // namespace
}  // namespace weft::detail::command
