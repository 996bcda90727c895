// `weft slurm`: a scheduler that keeps worker jobs submitted.

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "cli/subcommand.hpp"
#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "launch/bootstrap/job_cluster.hpp"
#include "launch/config/pool_plan.hpp"
#include "launch/slurm/job_shape.hpp"
#include "launch/slurm/partition_check.hpp"
#include "launch/slurm/script.hpp"

namespace weft::detail::cli {
namespace {

/// One group of flags.
struct PoolRequest {
  launch::Settings settings;
  launch::JobRange range;
};

/// --jobs wins over WEFT_ADAPT, which wins over WEFT_JOBS.
launch::JobRange job_range(const launch::Settings& settings) {
  const bool has_jobs = settings.explicit_values().contains("jobs");
  if (has_jobs && settings.explicit_values().contains("adapt"))
    throw launch::UsageError{"--jobs and --adapt exclude each other. Give one."};
  if (const auto range = has_jobs ? std::nullopt : settings.integer_range("adapt"))
    return {range->first, range->second};
  const int jobs = settings.integer("jobs").value();
  return {jobs, jobs};
}

/// A flag of the whole cluster may stand in any group, and is moved to the first.
std::vector<PoolRequest> pool_requests(const Invocation& invocation) {
  launch::Flags first = invocation.flags;
  for (const launch::Flags& flags : invocation.later_components) {
    for (const auto& [name, value] : flags) {
      if (launch::reach_of(name) == launch::SettingReach::cluster) first.emplace(name, value);
    }
  }
  const launch::Settings first_settings{first, "slurm"};
  std::vector<PoolRequest> requests{{first_settings, job_range(first_settings)}};
  for (const launch::Flags& flags : invocation.later_components) {
    const launch::Settings settings{flags, "slurm"};
    const bool has_range = flags.contains("jobs") || flags.contains("adapt");
    requests.push_back({settings, has_range ? job_range(settings) : JobCluster::default_range(requests.front().range)});
  }
  return requests;
}

std::string describe_pool(const scheduler::JobPools& pools, std::size_t index, launch::JobRange range) {
  const std::string kind = pools.kind_name(index);
  const bool takes_plain_tasks = std::ranges::count(pools.candidates({}), index) != 0;
  return fmt::format("Pool:          {}{}, with {} to {}, each of {}.\nIt grows for:  {}.\n", pools[index].name,
                     kind.empty() ? "" : " (" + kind + ")", range.min, counted(range.max, "job"),
                     pools[index].describe_job(),
                     takes_plain_tasks ? "any task that fits it" : "only the tasks that fit no cheaper kind of pool");
}

// Only scripts go to standard output, so that one can be saved or piped to sbatch.
int dry_run(const std::vector<PoolRequest>& requests, std::vector<launch::PoolPlan> plans) {
  std::vector<slurm::RequestCheck> checks;
  std::vector<scheduler::JobPool> shapes;
  for (launch::PoolPlan& plan : plans) {
    slurm::Commands commands;
    checks.push_back(slurm::check_request(plan.jobs.request, commands));
    plan.apply(checks.back().defaults);
    shapes.push_back(plan.pool);
  }
  const scheduler::JobPools pools{shapes};
  std::vector<std::string> scripts;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    std::string notes = slurm::describe_arithmetic(plans[i].jobs.request);
    if (plans.size() > 1) notes += describe_pool(pools, i, requests[i].range);
    std::string& script = scripts.emplace_back(slurm::job_script(plans[i].jobs.request));
    for (const std::string& line : split(notes, '\n')) script += "# " + line + "\n";
  }
  fmt::print("{}", joined(scripts, "\n"));
  std::fflush(stdout);

  std::vector<std::string> refusals;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const std::string prefix = plans.size() > 1 ? fmt::format("in pool {}, ", pools[i].name) : "";
    for (const std::string& warning : checks[i].warnings) log::warning("{}{}", prefix, warning);
    if (!checks[i].passes()) refusals.push_back(prefix + checks[i].refusal);
  }
  if (!refusals.empty()) throw Error{joined(refusals, "\n")};
  return 0;
}

int run_slurm(const Invocation& invocation) {
  const std::vector<PoolRequest> requests = pool_requests(invocation);
  const std::string weft_command = std::filesystem::read_symlink("/proc/self/exe");
  // All pools are planned first, so that a mistake in any flag shows before anything starts.
  launch::PoolPlanner planner{weft_command};
  std::vector<launch::PoolPlan> plans;
  plans.reserve(requests.size());
  for (const PoolRequest& request : requests) plans.push_back(planner.add(request.settings));
  if (requests.front().settings.toggle("dry-run")) return dry_run(requests, std::move(plans));

  EventLoop loop;
  std::optional<JobCluster> cluster;
  pid_t client = 0;
  int status = 0;
  // Cancels the jobs at once. If there is a client, it sees the cluster end, and the loop runs until it exits.
  const auto stop = [&](const scheduler::RunEnding& ending) {
    cluster->stop(ending);
    if (client == 0) loop.stop();
  };
  loop.on_signals({SIGTERM, SIGINT, SIGHUP}, [&](int signal) {
    if (client != 0) ::kill(client, signal);
    stop(launch::ending_by_signal(signal, "`weft slurm`"));
  });
  loop.on_signals({SIGCHLD}, [&](int) {
    int wait_status = 0;
    if (client == 0 || ::waitpid(client, &wait_status, WNOHANG) != client) return;
    client = 0;
    status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    stop(launch::ending_by_client(wait_status));
  });
  cluster.emplace(JobCluster::Config{.settings = requests.front().settings,
                                     .weft_command = weft_command,
                                     .shares_log_with_client = !invocation.arguments.empty(),
                                     .on_shutdown = [&] { loop.post([&] { stop(scheduler::RunEnding{}); }); }});
  for (std::size_t i = 1; i < requests.size(); ++i) cluster->add_pool(requests[i].settings);

  if (!invocation.arguments.empty()) {
    Command command{invocation.arguments.front(), invocation.arguments};
    command.environment["WEFT_SCHEDULER_FILE"] = cluster->scheduler_file();
    client = spawn(command);
  }
  // The first pool comes last, since its range is the default for the others.
  for (std::size_t i = requests.size(); i-- > 0;) cluster->adapt(i, requests[i].range);
  loop.run();
  return status;
}

const Subcommand::Registration registration{
    {.name = "slurm",
     .purpose = "Run a scheduler, and keep Slurm jobs of workers for it",
     .arguments = "[: FLAGS...]... [-- PROGRAM [ARGUMENT...]]",
     .details =
         "With a PROGRAM, it runs that client and ends with its exit status. Without one, it serves any client that "
         "has the scheduler file, until `weft shutdown`. However it ends, its jobs are cancelled. Each ':' starts the "
         "flags of another pool: a shape of job with its own partition, limits and range. A waiting task grows the "
         "cheapest pool that can take it.",
     .examples = {{"See the job script, and whether the partition can give such a job",
                   "weft slurm --queue compute --cores 64 --memory 200GiB --walltime 2h --dry-run"},
                  {"Run a program, with up to ten jobs as its tasks need them",
                   "weft slurm --queue compute --cores 64 --walltime 2h --adapt 0:10 -- ./app"},
                  {"Start GPU jobs too, but only for the tasks that need a GPU",
                   "weft slurm --adapt 0:10 : --queue gpu --gres gpu:4 --adapt 0:2 -- ./app"},
                  {"Keep two GPU jobs for several programs in turn",
                   "weft slurm --scheduler-file cluster.json --queue gpu --gres gpu:4 --jobs 2"}},
     .run = run_slurm,
     .takes_components = true}};

}  // namespace
}  // namespace weft::detail::cli
