// `weft worker`.

#include <fmt/core.h>

#include "cli/subcommand.hpp"
#include "common/os/launch_detection.hpp"
#include "launch/bootstrap/supervise.hpp"
#include "launch/config/plans.hpp"

namespace weft::detail::cli {
namespace {

int worker(const Invocation& invocation) {
  const launch::Settings& settings = invocation.settings;
  const std::vector<std::string>& program_arguments = invocation.arguments;
  invocation.scheduler_file();
  const std::optional<std::string> program = settings.given("program");
  if (!program && !program_arguments.empty())
    throw launch::UsageError{"arguments were given, but no --program to pass them to."};
  launch::Lifetime lifetime = launch::plan_lifetime(settings);

  const slurm::LaunchInfo launch_info = slurm::detect_launch();
  lifetime.ranks = launch_info.size;
  supervisor::Supervisor::Settings plan =
      launch::plan_workers(settings, launch_info, {.name = fmt::format("{}-{}", host_name(), ::getpid())});
  plan.destination = launch::plan_destination(settings);
  plan.destination.silence_limit = plan.destination.connect_timeout;
  if (!plan.refusal.empty()) {
    if (plan.quarantined.empty()) throw Error{plan.refusal};
    // Connect only to report the faulty GPUs, so that the next jobs avoid this node. That is not worth a long wait.
    plan.destination.connect_timeout = std::min<Duration>(plan.destination.connect_timeout, std::chrono::seconds{3});
  }
  if (program) {
    std::vector<std::string> arguments{*program};
    arguments.insert(arguments.end(), program_arguments.begin(), program_arguments.end());
    plan.program = std::make_shared<const supervisor::Program>(*program, std::move(arguments));
  }
  return launch::supervise(std::move(plan), lifetime);
}

const Subcommand::Registration registration{
    {.name = "worker",
     .purpose = "Run workers, and restart them when they die",
     .arguments = "[-- ARGUMENT...]",
     .details = "It needs --scheduler-file. The workers run the program of whichever client is being served, or else "
                "--program, which gets the ARGUMENTs.",
     .examples = {{"One on each rank of a job", "srun weft worker --scheduler-file cluster.json"},
                  {"Four, for one program", "weft worker --scheduler-file cluster.json --program ./app --nworkers 4"}},
     .run = worker}};

}  // namespace
}  // namespace weft::detail::cli
