#pragma once

#include "common/slurm/launch_info.hpp"
#include "launch/config/lifetime.hpp"
#include "launch/config/settings.hpp"
#include "scheduler/scheduler.hpp"
#include "worker/supervisor/supervisor.hpp"

/// A plan is the configuration of one of weft's parts, made from the user's settings and the resources that this
/// process owns. Each function here throws UsageError or Error.
namespace weft::detail::launch {

[[nodiscard]] scheduler::Scheduler::Settings plan_scheduler(const Settings& settings);

/// How to reach the scheduler in the scheduler file. The wait for that scheduler is the death timeout.
[[nodiscard]] ConnectOptions plan_destination(const Settings& settings);

/// The lifetime of the workers of `weft worker`, which also ends with their Slurm job.
[[nodiscard]] Lifetime plan_lifetime(const Settings& settings);

/// What the caller of `plan_workers` wants where the settings say nothing.
struct WorkerDefaults {
  std::string name;
  /// Whether to start one worker process for each CPU, up to a limit, instead of one process with all the CPUs.
  bool process_per_cpu = false;
  std::vector<std::string> arguments{"weft"};  ///< This program's argv, for the processes that probe GPUs.
  bool forms_cluster = false;  ///< Whether this process forms a cluster with the other ranks of its launch.
};

/// Plans a supervisor, except for its destination and program, and logs what each worker gets and why. If this process
/// should have GPUs and has none, the plan has a refusal and no workers.
[[nodiscard]] supervisor::Supervisor::Settings plan_workers(const Settings& settings,
                                                            const slurm::LaunchInfo& launch_info,
                                                            const WorkerDefaults& defaults);

}  // namespace weft::detail::launch
