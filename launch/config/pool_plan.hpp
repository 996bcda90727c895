#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/config/job_plan.hpp"
#include "launch/config/settings.hpp"
#include "launch/slurm/partition_defaults.hpp"
#include "scheduler/core/peers/job_pools.hpp"

namespace weft::detail::launch {

/// The configuration of one pool of a JobCluster.
struct PoolPlan {
  JobPlan jobs;
  scheduler::JobPool pool;  ///< What the scheduler needs to know to choose among pools.
  /// Whether the user is likely to start workers by hand: there is a scheduler file or a timeout of their choosing.
  bool others_may_join = false;

  /// Takes in what the check of the request has learnt about its partition.
  void apply(const slurm::PartitionDefaults& defaults);
};

/// Which pools a setting applies to, if it is given for one of them.
enum class SettingReach {
  pool,       ///< That pool alone. These settings are the shape of its jobs, and their number.
  inherited,  ///< That pool and, if it is the first, each other pool that does not give its own value.
  cluster,    ///< All pools.
};

[[nodiscard]] SettingReach reach_of(const std::string& setting);

/// Plans the pools of one cluster, one after another.
class PoolPlanner {
 public:
  /// `weft_command` is the path that jobs start their workers with.
  explicit PoolPlanner(std::string weft_command) : weft_command_{std::move(weft_command)} {}

  /// Throws UsageError, also if a later pool changes a setting of the whole cluster.
  [[nodiscard]] PoolPlan add(Settings settings);

 private:
  void inherit(Settings& settings) const;
  [[nodiscard]] std::string unique_name(const std::string& queue) const;

  std::string weft_command_;
  std::optional<Settings> first_;
  std::string scheduler_file_;
  std::vector<std::string> names_;
};

}  // namespace weft::detail::launch
