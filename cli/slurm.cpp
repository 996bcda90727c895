// `weft slurm`: a scheduler that keeps worker jobs submitted.

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "cli/subcommand.hpp"
#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "launch/job_cluster.hpp"
#include "launch/plans.hpp"
#include "launch/slurm/partition_check.hpp"
#include "launch/slurm/script.hpp"

namespace weft::detail::command {
namespace {

constexpr int max_jobs = 100'000;

std::pair<int, int> job_range(const Invocation& call) {
  const Settings& settings = call.settings;
  if (call.has("jobs") && call.has("adapt")) throw UsageError{"--jobs and --adapt exclude each other. Give one."};
  const std::optional<std::string> range = call.has("jobs") ? std::nullopt : settings.text("adapt");
  if (!range) {
    const int jobs = settings.count("jobs", 0, max_jobs).value_or(1);
    return {jobs, jobs};
  }
  const std::vector<std::string> parts = split(*range, ':');
  const std::optional<int> least = parts.size() == 2 ? whole_integer<int>(parts[0]) : std::nullopt;
  const std::optional<int> most = parts.size() == 2 ? whole_integer<int>(parts[1]) : std::nullopt;
  if (!least || !most || *least < 0 || *most < std::max(1, *least) || *most > max_jobs) {
    settings.reject("adapt", fmt::format("'{}' is not MIN:MAX, such as 0:10.", shortened(*range, 80)));
  }
  return {*least, *most};
}

// Only the script goes to standard output, so that it can be saved or piped to sbatch.
int dry_run(const slurm::JobRequest& request) {
  std::string script = slurm::job_script(request);
  for (const std::string& line : split(slurm::describe_arithmetic(request), '\n')) script += "# " + line + "\n";
  fmt::print("{}", script);
  std::fflush(stdout);
  slurm::Commands commands;
  const slurm::Verdict verdict = slurm::check_request(request, commands);
  for (const std::string& warning : verdict.warnings) log::warning("{}", warning);
  if (!verdict.passes()) throw Error{verdict.refusal};
  return 0;
}

int run_slurm(const Invocation& call) {
  const auto [least, most] = job_range(call);
  JobPlan plan = plan_jobs(call.settings, std::filesystem::read_symlink("/proc/self/exe"));
  plan.shares_log_with_client = !call.arguments.empty();
  if (call.has("dry-run")) return dry_run(plan.request);

  EventLoop loop;
  std::optional<JobCluster> cluster;
  pid_t client = 0;
  int status = 0;
  // The jobs go at once. A client then sees the cluster end, and is waited for.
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
  cluster.emplace(plan_scheduler(call.settings), plan, [&] { loop.post([&] { stop({}); }); });

  if (!call.arguments.empty()) {
    Command command{call.arguments.front(), call.arguments};
    command.environment["WEFT_SCHEDULER_FILE"] = plan.scheduler_file;
    client = spawn(command);
  }
  cluster->adapt(least, most);
  loop.run();
  return status;
}

const Subcommand::Entry entry{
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
     .flags = {{"jobs", "N", 0, "Keep this many jobs (default: 1)"},
               {"adapt", "MIN:MAX", 0, "Keep as many jobs as the tasks need, within these bounds"},
               {"dry-run", "", 0, "Print the job script and its arithmetic, check it, and submit nothing"}},
     .audience = for_scheduler | for_jobs | for_anyone,
     .run = run_slurm}};

}  // namespace
}  // namespace weft::detail::command
