#include "launch/job_plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <limits>

#include "common/base/text.hpp"
#include "launch/plans.hpp"

namespace weft::detail {
namespace {

constexpr int max_cores = 65536;

slurm::JobRequest plan_request(const Settings& settings) {
  slurm::JobRequest request;
  request.cores = settings.count("cores", 1, max_cores).value_or(request.cores);
  request.processes = settings.count("processes", 1, max_cores).value_or(0);
  request.memory_bytes = settings.bytes("memory").value_or(0);
  request.walltime = settings.duration("walltime").value_or(request.walltime);
  request.queue = settings.text("queue").value_or("");
  request.account = settings.text("account").value_or("");
  request.gres = settings.text("gres").value_or("");
  request.extra_directives = settings.lines("job-extra-directives");
  request.skipped_directives = split(joined(settings.lines("job-directives-skip"), ","), ',');
  if (const std::optional<std::string> prologue = settings.text("job-script-prologue")) request.prologue = {*prologue};
  request.log_directory = settings.text("log-directory").value_or(request.log_directory);
  request.drain_margin = settings.duration("drain-margin");
  return request;
}

}  // namespace

JobPlan plan_jobs(const Settings& settings, const std::string& weft_command) {
  JobPlan plan{plan_request(settings), {}, {}, {}};
  plan.scheduler_file = std::filesystem::absolute(
      settings.text("scheduler-file").value_or(fmt::format("weft-{}-{}.json", host_name(), ::getpid())));
  plan.keeping.policy.idle_time = settings.duration("job-idle-timeout").value_or(plan.keeping.policy.idle_time);
  slurm::JobShape shape;
  try {
    shape = slurm::job_shape(plan.request);
    if (shape.gpus > shape.processes && !settings.text("gpus")) {  // Each card gets a worker, whatever was asked.
      if (!settings.text("cores")) plan.request.cores = shape.gpus;
      plan.request.processes = 0;
      shape = slurm::job_shape(plan.request);
    }
  } catch (const Error& error) {
    throw UsageError{error.what()};
  }

  if (shape.nodes > 1) {
    settings.reject(
        "job-extra-directives",
        "a job's workers run on its first node, so the others would be billed and idle. Ask for more jobs instead.");
  }
  plan.worker = {
      .cpus = static_cast<std::uint32_t>(shape.threads_per_worker),
      .gpus = shape.gpus > 0 && settings.text("gpus") != "none" ? 1U : 0U,
      .memory = shape.memory_per_worker != 0 ? shape.memory_per_worker : std::numeric_limits<std::uint64_t>::max()};
  settings.add_resources("resources", plan.worker);
  // A mistake in these would otherwise show only after the wait in the queue.
  (void)settings.ports("worker-port");
  (void)settings.duration("death-timeout");
  (void)plan_lifetime(settings);

  std::vector<std::string>& command = plan.request.worker_command;
  command = {weft_command,       "worker",
             "--scheduler-file", plan.scheduler_file,
             "--nworkers",       std::to_string(shape.processes),
             "--nthreads",       std::to_string(shape.threads_per_worker)};
  if (shape.memory_per_worker != 0)
    command.insert(command.end(), {"--memory-limit", std::to_string(shape.memory_per_worker)});
  for (const SettingInfo& setting : all_settings()) {
    const std::string name{setting.name};
    const bool for_job_workers =
        (setting.audience & for_worker) != 0 && (setting.audience & (for_jobs | for_scheduler)) != 0;
    if (for_job_workers && settings.text(name)) command.insert(command.end(), {"--" + name, *settings.text(name)});
  }
  return plan;
}

}  // namespace weft::detail
