#pragma once

#include <string>

#include "launch/autoscaler/autoscaler.hpp"
#include "launch/config/settings.hpp"
#include "launch/slurm/request.hpp"

namespace weft::detail::launch {

/// The configuration of a JobCluster's worker jobs.
struct JobPlan {
  slurm::JobRequest request;
  AutoscalerOptions autoscaler;
  /// The capacity of each worker of a job.
  ResourceSet worker;
  std::string scheduler_file;
};

/// `weft_command` is the path that jobs start their workers with. Throws UsageError.
[[nodiscard]] JobPlan plan_jobs(const Settings& settings, const std::string& weft_command);

}  // namespace weft::detail::launch
