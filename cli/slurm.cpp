// `weft slurm`: a scheduler that keeps worker jobs submitted.

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "cli/subcommand.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "launch/bootstrap/job_cluster.hpp"
#include "launch/config/plans.hpp"
#include "launch/slurm/job_shape.hpp"
#include "launch/slurm/partition_check.hpp"
#include "launch/slurm/script.hpp"

namespace weft::detail::cli {
namespace {

/// The minimum and maximum number of jobs. --jobs wins over WEFT_ADAPT, which wins over WEFT_JOBS.
std::pair<int, int> job_range(const Invocation& invocation) {
  if (invocation.has("jobs") && invocation.has("adapt"))
    throw launch::UsageError{"--jobs and --adapt exclude each other. Give one."};
  if (const auto range = invocation.has("jobs") ? std::nullopt : invocation.settings.integer_range("adapt"))
    return *range;
  const int jobs = invocation.settings.integer("jobs").value();
  return {jobs, jobs};
}

// Only the script goes to standard output, so that it can be saved or piped to sbatch.
int dry_run(const slurm::JobRequest& request) {
  std::string script = slurm::job_script(request);
  for (const std::string& line : split(slurm::describe_arithmetic(request), '\n')) script += "# " + line + "\n";
  fmt::print("{}", script);
  std::fflush(stdout);
  slurm::Commands commands;
  const slurm::RequestCheck checked = slurm::check_request(request, commands);
  for (const std::string& warning : checked.warnings) log::warning("{}", warning);
  if (!checked.passes()) throw Error{checked.refusal};
  return 0;
}

int run_slurm(const Invocation& invocation) {
  const auto [min_jobs, max_jobs] = job_range(invocation);
  launch::JobPlan plan = launch::plan_jobs(invocation.settings, std::filesystem::read_symlink("/proc/self/exe"));
  plan.shares_log_with_client = !invocation.arguments.empty();
  if (invocation.has("dry-run")) return dry_run(plan.request);

  EventLoop loop;
  std::optional<JobCluster> cluster;
  pid_t client = 0;
  int status = 0;
  // Cancels the jobs at once. If there is a client, it sees the cluster end, and the loop runs until it exits.
  const auto stop = [&](const std::string& reason) {
    cluster->stop(reason);
    if (client == 0) loop.stop();
  };
  loop.on_signals({SIGTERM, SIGINT, SIGHUP}, [&](int signal) {
    if (client != 0) ::kill(client, signal);
    stop(fmt::format("`weft slurm` got {}.", signal_name(signal)));
  });
  loop.on_signals({SIGCHLD}, [&](int) {
    int wait_status = 0;
    if (client == 0 || ::waitpid(client, &wait_status, WNOHANG) != client) return;
    client = 0;
    status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    stop(fmt::format("its client {}.", describe_exit(wait_status)));
  });
  cluster.emplace(launch::plan_scheduler(invocation.settings), plan, [&] { loop.post([&] { stop({}); }); });

  if (!invocation.arguments.empty()) {
    Command command{invocation.arguments.front(), invocation.arguments};
    command.environment["WEFT_SCHEDULER_FILE"] = plan.scheduler_file;
    client = spawn(command);
  }
  cluster->adapt(min_jobs, max_jobs);
  loop.run();
  return status;
}

const Subcommand::Registration registration{
    {.name = "slurm",
     .purpose = "Run a scheduler, and keep Slurm jobs of workers for it",
     .arguments = "[-- PROGRAM [ARGUMENT...]]",
     .details =
         "With a PROGRAM, it runs that client and ends with its exit status. Without one, it serves any client that "
         "has the scheduler file, until `weft shutdown`. However it ends, its jobs are cancelled.",
     .examples = {{"See the job script, and whether the partition can give such a job",
                   "weft slurm --queue compute --cores 64 --memory 200GiB --walltime 2h --dry-run"},
                  {"Run a program, with up to ten jobs as its tasks need them",
                   "weft slurm --queue compute --cores 64 --walltime 2h --adapt 0:10 -- ./app"},
                  {"Keep two GPU jobs for several programs in turn",
                   "weft slurm --scheduler-file cluster.json --queue gpu --gres gpu:4 --jobs 2"}},
     .run = run_slurm}};

}  // namespace
}  // namespace weft::detail::cli
