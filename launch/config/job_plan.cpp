#include "launch/config/job_plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <limits>

#include "common/base/text.hpp"
#include "launch/config/plans.hpp"
#include "launch/slurm/job_shape.hpp"

namespace weft::detail::launch {
namespace {

slurm::JobRequest plan_request(const Settings& settings) {
  slurm::JobRequest request;
  request.cores = settings.integer("cores").value();
  request.processes = settings.integer("processes").value_or(0);
  request.memory_bytes = settings.bytes("memory").value_or(0);
  request.walltime = settings.duration("walltime").value();
  request.queue = settings.text("queue");
  request.account = settings.text("account");
  request.gres = settings.text("gres");
  request.extra_directives = settings.list("job-extra-directives");
  request.skipped_directives = split(joined(settings.list("job-directives-skip"), ","), ',');
  if (const std::optional<std::string> prologue = settings.given("job-script-prologue")) request.prologue = {*prologue};
  request.log_directory = settings.text("log-directory");
  request.drain_margin = settings.duration("drain-margin");
  request.nodes = settings.integer("nodes").value();
  request.shebang = settings.text("shebang");
  request.skip_check = settings.toggle("no-check");
  return request;
}

}  // namespace

JobPlan plan_jobs(const Settings& settings, const std::string& weft_command) {
  JobPlan plan{plan_request(settings), {}, {}, {}};
  plan.scheduler_file = std::filesystem::absolute(
      settings.given("scheduler-file").value_or(fmt::format("weft-{}-{}.json", host_name(), ::getpid())));
  plan.autoscaler.policy.idle_timeout = settings.duration("job-idle-timeout").value();
  slurm::JobShape shape;
  try {
    shape = slurm::job_shape(plan.request);
    // Each GPU gets a worker, even if --processes asks for fewer.
    if (shape.gpus > shape.processes && !settings.given("gpus")) {
      if (!settings.given("cores")) plan.request.cores = shape.gpus;
      plan.request.processes = 0;
      shape = slurm::job_shape(plan.request);
    }
  } catch (const Error& error) {
    throw UsageError{error.what()};
  }

  plan.worker = {
      .cpus = static_cast<std::uint32_t>(shape.threads_per_worker),
      .gpus = shape.gpus > 0 && settings.text("gpus") != "none" ? 1U : 0U,
      .memory = shape.memory_per_worker != 0 ? shape.memory_per_worker : std::numeric_limits<std::uint64_t>::max()};
  settings.add_resources("resources", plan.worker);
  // Validate these settings now. The workers would report a mistake only after the wait in the queue.
  (void)settings.ports("worker-port");
  (void)settings.timeout("death-timeout");
  (void)plan_lifetime(settings);

  std::vector<std::string>& command = plan.request.worker_command;
  command = {weft_command,       "worker",
             "--scheduler-file", plan.scheduler_file,
             "--nworkers",       std::to_string(shape.processes),
             "--nthreads",       std::to_string(shape.threads_per_worker)};
  if (shape.memory_per_worker != 0)
    command.insert(command.end(), {"--memory-limit", std::to_string(shape.memory_per_worker)});
  for (const SettingSpec* spec : settings_of("worker")) {
    const std::string name{spec->name};
    if (!spec->is_taken_by("slurm") || name == "scheduler-file") continue;
    if (const std::optional<std::string> value = settings.given(name))
      command.insert(command.end(), {"--" + name, *value});
  }
  return plan;
}

}  // namespace weft::detail::launch
