#pragma once

#include "launch/serve.hpp"
#include "launch/settings.hpp"
#include "launch/slurm/launcher.hpp"
#include "scheduler/scheduler.hpp"
#include "worker/supervisor/supervisor.hpp"

/// Turns settings, and what this process owns, into the settings of weft's parts. They throw UsageError or Error.
namespace weft::detail {

[[nodiscard]] Scheduler::Settings plan_scheduler(const Settings& settings);

/// The scheduler of the scheduler file, awaited for the death timeout.
[[nodiscard]] ConnectOptions plan_destination(const Settings& settings);

/// For workers that `weft worker` runs, which also end with their job.
[[nodiscard]] Lifetime plan_lifetime(const Settings& settings);

struct WorkerDefaults {
  std::string name;
  /// One process for each CPU, within reason. Otherwise one with all the CPUs.
  bool many_processes = false;
  std::vector<std::string> arguments{"weft"};  ///< This program's argv, for the processes that probe GPUs.
  bool forms_cluster = false;                  ///< With the other ranks of its launch.
};

/// All but its destination and program. It logs what it chose for each worker, and why.
/// If it should have GPUs and has none, the plan has a refusal and no seats.
[[nodiscard]] Supervisor::Settings plan_workers(const Settings& settings, const slurm::Placement& placement,
                                                const WorkerDefaults& defaults);

}  // namespace weft::detail
