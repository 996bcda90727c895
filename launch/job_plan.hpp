#pragma once

#include <string>

#include "launch/settings.hpp"
#include "launch/slurm/keeper.hpp"

namespace weft::detail {

struct JobPlan {
  slurm::JobRequest request;
  slurm::KeeperOptions keeping;
  ResourceSet worker;
  std::string scheduler_file;
  bool shares_log_with_client = true;  ///< If not, warnings about jobs are sent to clients as well.
};

/// `weft_command` is the path that jobs start their workers with. Throws UsageError.
[[nodiscard]] JobPlan plan_jobs(const Settings& settings, const std::string& weft_command);

}  // namespace weft::detail
